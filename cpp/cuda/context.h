// A CUDA device's primary context, which torch, CuPy and JAX use too.
#pragma once

#include "cuda/nvrtc.h"
#include "cuda/retirement.h"
#include "gpu/pipeline.h"

namespace pyacl::cuda {

// Within its life, a graph that is being captured forbids this thread nothing.
class Relaxed {
 public:
  Relaxed() { api().ThreadExchangeStreamCaptureMode(&mode_); }
  Relaxed(const Relaxed&) = delete;
  ~Relaxed() { api().ThreadExchangeStreamCaptureMode(&mode_); }

 private:
  int mode_ = STREAM_CAPTURE_MODE_RELAXED;
};

struct Program : gpu::Program {
  std::shared_ptr<CUmod_st> module;
  CUfunc_st* function;
};

class Context final : public gpu::Device {
 public:
  // `compilers` are the paths at which to look for NVRTC.
  static Context& of(int ordinal, std::vector<std::string> compilers);

  // Within its life the context is the thread's.
  class Entered {
   public:
    explicit Entered(const Context& context);
    Entered(const Entered&) = delete;
    ~Entered();

   private:
    const Relaxed relaxed_;
  };

  Compiled compile(const std::string& text) override;
  std::shared_ptr<const gpu::Program> load(const std::string& binary) override;
  std::unique_ptr<gpu::Trial> trial(const gpu::Footprint& footprint) override;

  // Needs the context entered. They serve any stream, for as long as the pipeline lives.
  Address tables_of(const gpu::Pipeline& pipeline);

  // A captured graph may be replayed at any time.
  void keep_forever(std::shared_ptr<const void> used);

  Retirement retirement;

 private:
  Context(gpu::DeviceInfo described, std::unique_ptr<Nvrtc> compiler, CUctx_st* handle);
  std::shared_ptr<const gpu::Program> program_of(CUmod_st* module);
  std::shared_ptr<void> allocate(int64_t bytes);

  const std::unique_ptr<Nvrtc> compiler_;
  CUctx_st* handle_;
  CUstream_st* own_stream_ = nullptr;

  std::mutex mutex_;
  std::shared_ptr<void> chunk_;  // tables are cut from it, in order
  int64_t chunk_left_ = 0;
  std::set<std::shared_ptr<const void>> captured_;
};

}  // namespace pyacl::cuda
