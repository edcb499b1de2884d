// Starts programs on one of a context's streams.
#pragma once

#include "cuda/context.h"

namespace pyacl::cuda {

class Stream final : public gpu::Launcher {
 public:
  Stream(Context& context, CUstream_st* handle);

  // `scratch` is as much as the pipeline needs.
  void run(const gpu::Pipeline& pipeline, const gpu::Arrays& arrays, Address scratch);
  void wait();

 private:
  gpu::Memory tables(const gpu::Pipeline& pipeline) override;
  gpu::Memory scratch(int64_t bytes) override;
  void clear(gpu::Memory memory, int64_t bytes) override;
  void launch(const gpu::Program& program, const gpu::Memory* buffers, size_t count,
              const std::vector<int64_t>& sizes, Range items, int64_t group_size) override;
  void read(gpu::Memory memory, int64_t offset, void* target, int64_t bytes) override;

  Context& context_;
  const Context::Entered entered_;
  CUstream_st* handle_;
  Address scratch_ = 0;
  int is_capturing_ = 0;
};

}  // namespace pyacl::cuda
