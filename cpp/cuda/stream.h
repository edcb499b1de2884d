// Starts programs on one of a context's streams.
#pragma once

#include "cuda/context.h"

namespace pyacl::cuda {

class Stream final : public opencl::Launcher {
 public:
  // `scratch` is as much as the pipeline needs.
  Stream(Context& context, CUstream_st* handle, Address scratch);

  opencl::Memory tables(const opencl::Pipeline& pipeline) override;
  opencl::Memory scratch(int64_t bytes) override;
  void clear(opencl::Memory memory, int64_t bytes) override;
  void launch(const opencl::Program& program, const opencl::Memory* buffers, size_t count,
              const std::vector<int64_t>& sizes, Range items, int64_t group_size) override;
  void read(opencl::Memory memory, int64_t offset, void* target, int64_t bytes) override;

  void wait();

 private:
  Context& context_;
  const Context::Entered entered_;
  CUstream_st* handle_;
  Address scratch_;
  int is_capturing_ = 0;
};

}  // namespace pyacl::cuda
