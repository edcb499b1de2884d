// A CUDA device's primary context, which torch, CuPy and JAX use too. It runs the programs that NVIDIA's
// OpenCL driver compiles for the same device, as their binaries are PTX.
#pragma once

#include "cuda/api.h"
#include "opencl/pipeline.h"

namespace pyacl::cuda {

// Within its life, a graph that is being captured forbids this thread nothing.
class Relaxed {
 public:
  Relaxed() { api().ThreadExchangeStreamCaptureMode(&mode_); }
  Relaxed(const Relaxed&) = delete;
  ~Relaxed() { api().ThreadExchangeStreamCaptureMode(&mode_); }

 private:
  int mode_ = kRelaxedCapture;
};

// Contexts last as long as the process.
class Context final : public opencl::CudaInterop {
 public:
  static Context& of(int ordinal);

  // Within its life the context is the thread's.
  class Entered {
   public:
    explicit Entered(const Context& context);
    Entered(const Entered&) = delete;
    ~Entered();

   private:
    const Relaxed relaxed_;
  };

  void outside_capture(const std::function<void()>& body) override;
  void preload(const opencl::Program& program) override;

  // The next functions need the context entered. What they give serves any stream, for as long as their
  // argument lives.
  CUfunc_st* function_of(const opencl::Program& program);
  Address tables_of(const opencl::Pipeline& pipeline);

  // A captured graph may be replayed at any time.
  void keep_forever(std::shared_ptr<const opencl::Pipeline> pipeline);

  // Frees the memory and the modules that nothing owns, if they are many. That waits for the device.
  void sweep();

  opencl::Device& device;

 private:
  Context(opencl::Device& device, CUctx_st* handle);
  std::shared_ptr<void> allocate(int64_t bytes);
  void retire(std::function<void()> release, int64_t bytes);

  CUctx_st* handle_;
  CUstream_st* uploads_ = nullptr;

  std::mutex tables_mutex_;
  std::shared_ptr<void> chunk_;  // tables are cut from it, in order
  int64_t chunk_left_ = 0;

  std::mutex mutex_;
  std::set<std::shared_ptr<const opencl::Pipeline>> captured_;
  std::vector<std::function<void()>> retired_;
  std::atomic<int64_t> retired_bytes_{0};
};

// What CUDA can run of the PTX that OpenCL compiled.
std::string without_opencl_registers(std::string ptx);

}  // namespace pyacl::cuda
