#include "cuda/context.h"

#include "cuda/stream.h"
#include "gpu/fork.h"

namespace pyacl::cuda {
namespace {

constexpr int64_t kChunkBytes = 1 << 20, kTableAlignment = 256, kModuleBytes = 128 << 10;

int attribute_of(int device, int attribute) {
  int value = 0;
  check(api().DeviceGetAttribute(&value, attribute, device), "describe a device");
  return value;
}

// A GPU that shares the host's memory, as a Jetson's does, is treated like any other: no driver ends its
// jobs.
gpu::DeviceInfo describe(int device) {
  char name[256] = "";
  size_t memory = 0;
  check(api().DeviceGetName(name, sizeof name, device), "describe a device");
  check(api().DeviceTotalMem(&memory, device), "describe a device");
  gpu::DeviceInfo info{};
  info.api = "cuda";
  info.name = name;
  info.is_gpu = info.has_float64 = info.has_local_memory = true;
  info.memory_bytes = info.max_buffer_bytes = int64_t(memory);
  info.local_bytes = attribute_of(device, DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
  info.max_group_size = attribute_of(device, DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  info.compute_units = attribute_of(device, DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  info.compilers = 4;  // each takes much memory
  return info;
}

// Memory for work that is awaited.
class Allocation {
 public:
  explicit Allocation(int64_t bytes) {
    if (bytes) check(api().MemAlloc(&address, bytes), "allocate an array");
  }
  Allocation(const Allocation&) = delete;
  ~Allocation() { api().MemFree(address); }

  Address address = 0;
};

class StreamTrial final : public gpu::Trial {
 public:
  StreamTrial(Context& context, CUstream_st* stream, const gpu::Footprint& footprint)
      : context_(context),
        entered_(context),
        stream_(stream),
        lead_(round_up(-footprint.input_span.begin, gpu::kVectorBytes)),
        input_(lead_ + footprint.input_span.end),
        output_(footprint.output_bytes),
        indices_(footprint.index_bytes) {
    check(api().MemsetD8Async(input_.address, kPattern, lead_ + footprint.input_span.end, stream),
          "fill an array");
  }

  void run_and_wait(const gpu::Pipeline& pipeline, int calls) override {
    if (pipeline.scratch_bytes() > scratch_bytes_)
      scratch_.emplace(scratch_bytes_ = pipeline.scratch_bytes());
    const gpu::Arrays arrays{gpu::Memory(input_.address + lead_), gpu::Memory(output_.address),
                             gpu::Memory(indices_.address)};
    for (int call = 0; call < calls; ++call)
      Stream(context_, stream_).run(pipeline, arrays, scratch_ ? scratch_->address : 0);
    Stream(context_, stream_).wait();
  }

 private:
  Context& context_;
  const Context::Entered entered_;
  CUstream_st* stream_;
  const int64_t lead_;  // the bytes of a mirrored input that lie before its address
  const Allocation input_, output_, indices_;
  std::optional<Allocation> scratch_;
  int64_t scratch_bytes_ = 0;
};

}  // namespace

Context& Context::of(int ordinal, std::vector<std::string> compilers) {
  static std::mutex mutex;
  static auto& opened = *new std::map<int, Context*>;
  gpu::refuse_if_forked();
  gpu::uses_cuda = true;
  const std::lock_guard lock(mutex);
  Context*& context = opened[ordinal];
  if (context) return *context;
  int device, driver;
  CUctx_st* handle;
  check(api().Init(0), "start");
  const Relaxed relaxed;
  check(api().DriverGetVersion(&driver), "start");
  check(api().DeviceGet(&device, ordinal), "find a device");
  const int architecture = 10 * attribute_of(device, DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                           attribute_of(device, DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  auto compiler = std::make_unique<Nvrtc>(std::move(compilers), architecture, driver / 1000);
  gpu::DeviceInfo info = describe(device);
  // Any NVRTC's code will do, so a warm cache needs none opened.
  info.identity = "CUDA\n" + info.name + "\n" + to_text(architecture) + "\n";
  info.prelude = compiler->prelude();
  check(api().DevicePrimaryCtxRetain(&handle, device), "open a device");
  return *(context = new Context(std::move(info), std::move(compiler), handle));
}

Context::Context(gpu::DeviceInfo described, std::unique_ptr<Nvrtc> compiler, CUctx_st* handle)
    : Device(std::move(described)), compiler_(std::move(compiler)), handle_(handle) {
  const Entered entered(*this);
  check(api().StreamCreate(&own_stream_, STREAM_NON_BLOCKING), "create a stream");
}

Context::Entered::Entered(const Context& context) {
  check(api().CtxPushCurrent(context.handle_), "enter a context");
}

Context::Entered::~Entered() {
  CUctx_st* left;
  api().CtxPopCurrent(&left);
}

Context::Compiled Context::compile(const std::string& text) {
  std::string binary = compiler_->compile(text);
  const Entered entered(*this);
  CUmod_st* module;
  check(api().ModuleLoadData(&module, binary.c_str()), "load a kernel");
  return {program_of(module), std::move(binary)};
}

std::shared_ptr<const gpu::Program> Context::load(const std::string& binary) {
  const Entered entered(*this);
  CUmod_st* module;
  return api().ModuleLoadData(&module, binary.c_str()) == 0 ? program_of(module) : nullptr;
}

std::shared_ptr<const gpu::Program> Context::program_of(CUmod_st* module) {
  const auto program = std::make_shared<Program>();
  program->module.reset(module, [this](CUmod_st* unused) {
    retirement.retire([=] { api().ModuleUnload(unused); }, kModuleBytes);
  });
  int limit = 0;
  check(api().ModuleGetFunction(&program->function, module, "run"), "find a kernel");
  check(api().FuncGetAttribute(&limit, FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, program->function),
        "find a kernel");
  program->max_group_size = limit;
  return program;
}

std::unique_ptr<gpu::Trial> Context::trial(const gpu::Footprint& footprint) {
  return std::make_unique<StreamTrial>(*this, own_stream_, footprint);
}

// Tables are sent on a stream of their own, so that waiting for them is not waiting for the caller's work.
Address Context::tables_of(const gpu::Pipeline& pipeline) {
  const auto upload = [&] {
    const size_t bytes = pipeline.tables().size() * sizeof(int32_t);
    const std::shared_ptr<void> memory = allocate(round_up(bytes, kTableAlignment));
    check(api().MemcpyHtoDAsync(Address(memory.get()), pipeline.tables().data(), bytes, own_stream_),
          "send a table");
    check(api().StreamSynchronize(own_stream_), "send a table");
    return memory;
  };
  return pipeline.tables().empty() ? 0 : Address(pipeline.tables_on_device.get(upload));
}

std::shared_ptr<void> Context::allocate(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  if (bytes > chunk_left_) {
    const int64_t size = std::max(bytes, kChunkBytes);
    Address address;
    check(api().MemAlloc(&address, size), "allocate a table");
    chunk_.reset(reinterpret_cast<void*>(address),
                 [=](void*) { retirement.retire([=] { api().MemFree(address); }, size); });
    chunk_left_ = size;
  }
  return {chunk_, static_cast<std::byte*>(chunk_.get()) + (chunk_left_ -= bytes)};
}

void Context::keep_forever(std::shared_ptr<const void> used) {
  const std::lock_guard lock(mutex_);
  captured_.insert(std::move(used));
}

}  // namespace pyacl::cuda
