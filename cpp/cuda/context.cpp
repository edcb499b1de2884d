#include "cuda/context.h"

#include <map>

namespace pyacl::cuda {
namespace {

constexpr int64_t kChunkBytes = 1 << 20, kTableAlignment = 256;
constexpr int64_t kModuleBytes = 128 << 10, kMostRetiredBytes = 32 << 20;

opencl::Device& same_in_opencl(int device, int ordinal) {
  std::array<char, 16> uuid;
  check(api().DeviceGetUuid(reinterpret_cast<CUuuid_st*>(uuid.data()), device), "identify a device");
  for (opencl::Device* each : opencl::devices())
    if (each->info.platform_name == "NVIDIA CUDA" && each->info.uuid == uuid) return *each;
  fail<DeviceError>(
      "kernels for CUDA device ", ordinal,
      " are compiled by NVIDIA's OpenCL driver, which does not offer it; install the loader (Debian and "
      "Ubuntu: apt install ocl-icd-libopencl1), and see that /etc/OpenCL/vendors/nvidia.icd holds "
      "libnvidia-opencl.so.1");
}

}  // namespace

// OpenCL passes a launch's offsets in registers that CUDA leaves unset: 0 has that of the work-groups, and 3
// that of the work-items. Launches here start at 0.
std::string without_opencl_registers(std::string ptx) {
  const std::string name = "%envreg";
  for (size_t at = ptx.find(name); at != ptx.npos; at = ptx.find(name, at)) {
    const std::string found = ptx.substr(at, ptx.find_first_not_of("0123456789", at + name.size()) - at);
    if (found != name + "0" && found != name + "3")
      fail<DeviceError>("NVIDIA's OpenCL driver compiled a kernel that reads ", found,
                        ", which CUDA cannot set");
    ptx.replace(at, found.size(), "0");
  }
  return ptx;
}

Context& Context::of(int ordinal) {
  static std::mutex mutex;
  static auto& opened = *new std::map<int, Context*>;
  opencl::refuse_if_forked();
  const std::lock_guard lock(mutex);
  Context*& context = opened[ordinal];
  if (context) return *context;
  int device;
  CUctx_st* handle;
  check(api().Init(0), "start");
  const Relaxed relaxed;
  check(api().DeviceGet(&device, ordinal), "find a device");
  opencl::Device& compiler = same_in_opencl(device, ordinal);
  check(api().DevicePrimaryCtxRetain(&handle, device), "open a device");
  return *(context = new Context(compiler, handle));
}

Context::Context(opencl::Device& device, CUctx_st* handle) : device(device), handle_(handle) {
  const Entered entered(*this);
  check(api().StreamCreate(&uploads_, kNonBlockingStream), "create a stream");
}

Context::Entered::Entered(const Context& context) {
  check(api().CtxPushCurrent(context.handle_), "enter a context");
}

Context::Entered::~Entered() {
  CUctx_st* left;
  api().CtxPopCurrent(&left);
}

void Context::outside_capture(const std::function<void()>& body) {
  const Relaxed relaxed;
  body();
}

void Context::preload(const opencl::Program& program) {
  const Entered entered(*this);
  function_of(program);
}

CUfunc_st* Context::function_of(const opencl::Program& program) {
  const auto load = [&] {
    CUmod_st* module;
    CUfunc_st* function;
    check(api().ModuleLoadData(&module, without_opencl_registers(program.binary()).c_str()), "load a kernel");
    const std::shared_ptr<CUmod_st> owner(
        module, [this](CUmod_st* unused) { retire([=] { api().ModuleUnload(unused); }, kModuleBytes); });
    check(api().ModuleGetFunction(&function, module, "run"), "find a kernel");
    return std::shared_ptr<void>(owner, function);
  };
  return static_cast<CUfunc_st*>(program.in_cuda.get(load));
}

// Tables are sent on a stream of their own, so that waiting for them is not waiting for the caller's work.
Address Context::tables_of(const opencl::Pipeline& pipeline) {
  const auto upload = [&] {
    const size_t bytes = pipeline.tables().size() * sizeof(int32_t);
    const std::shared_ptr<void> memory = allocate(round_up(bytes, kTableAlignment));
    check(api().MemcpyHtoDAsync(Address(memory.get()), pipeline.tables().data(), bytes, uploads_),
          "send a table");
    check(api().StreamSynchronize(uploads_), "send a table");
    return memory;
  };
  return pipeline.tables().empty() ? 0 : Address(pipeline.tables_in_cuda.get(upload));
}

std::shared_ptr<void> Context::allocate(int64_t bytes) {
  const std::lock_guard lock(tables_mutex_);
  if (bytes > chunk_left_) {
    const int64_t size = std::max(bytes, kChunkBytes);
    Address address;
    check(api().MemAlloc(&address, size), "allocate a table");
    chunk_.reset(reinterpret_cast<void*>(address),
                 [=](void*) { retire([=] { api().MemFree(address); }, size); });
    chunk_left_ = size;
  }
  return {chunk_, static_cast<std::byte*>(chunk_.get()) + (chunk_left_ -= bytes)};
}

void Context::keep_forever(std::shared_ptr<const opencl::Pipeline> pipeline) {
  const std::lock_guard lock(mutex_);
  captured_.insert(std::move(pipeline));
}

// Launches on any stream may still be using it.
void Context::retire(std::function<void()> release, int64_t bytes) {
  if (opencl::is_forked()) return;
  const std::lock_guard lock(mutex_);
  retired_.push_back(std::move(release));
  retired_bytes_ += bytes;
}

void Context::sweep() {
  if (retired_bytes_ < kMostRetiredBytes) return;
  std::unique_lock lock(mutex_);
  const std::vector<std::function<void()>> releases = std::exchange(retired_, {});
  retired_bytes_ = 0;
  lock.unlock();
  check(api().CtxSynchronize(), "finish its work");
  for (const auto& release : releases) release();
}

}  // namespace pyacl::cuda
