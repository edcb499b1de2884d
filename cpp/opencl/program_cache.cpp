#include "opencl/program_cache.h"

#include "opencl/disk_cache.h"

namespace pyacl::opencl {
namespace {

constexpr size_t kMaxPrograms = 256;

// Some drivers print warnings to the terminal.
constexpr const char* kBuildOptions = "-cl-std=CL1.2 -w";

}  // namespace

std::string Program::binary() const {
  std::string binary(query<size_t>(api().GetProgramInfo, program.get(), cl::PROGRAM_BINARY_SIZES), '\0');
  char* data = binary.data();
  const cl::Status status =
      api().GetProgramInfo(program.get(), cl::PROGRAM_BINARIES, sizeof data, &data, nullptr);
  return status == cl::SUCCESS ? binary : "";
}

std::shared_ptr<const Program> ProgramCache::get(const Source& source) {
  const std::string key = source.key();
  std::unique_lock lock(mutex_);
  built_.wait(lock, [&] { return !being_built_.count(key); });
  if (auto program = find(key)) return program;

  being_built_.insert(key);
  lock.unlock();
  std::shared_ptr<const Program> program;
  std::exception_ptr error;
  try {
    program = build(source);
  } catch (...) {
    error = std::current_exception();
  }
  lock.lock();
  being_built_.erase(key);
  built_.notify_all();
  if (error) std::rethrow_exception(error);
  recent_.emplace_front(key, program);
  if (recent_.size() > kMaxPrograms) recent_.pop_back();
  return program;
}

bool ProgramCache::is_in_memory(const Source& source) {
  const std::lock_guard lock(mutex_);
  return find(source.key()) != nullptr;
}

std::shared_ptr<const Program> ProgramCache::build(const Source& source) {
  const std::string text = device_.prelude + source.text(),
                    disk_key = device_.identity + kBuildOptions + "\n" + text;
  const std::optional<std::string> cached = load_cached(disk_key);
  std::shared_ptr<const Program> program = cached ? load(*cached) : nullptr;
  const bool loaded = program != nullptr;
  if (!loaded) {
    program = compile(text);
    if (const std::string binary = program->binary(); !binary.empty()) store_cached(disk_key, binary);
  }
  const std::lock_guard lock(mutex_);
  ++(loaded ? usage_.loaded : usage_.compiled);
  return program;
}

ProgramCache::Usage ProgramCache::usage() {
  const std::lock_guard lock(mutex_);
  return usage_;
}

std::shared_ptr<const Program> ProgramCache::find(const std::string& key) {
  for (auto entry = recent_.begin(); entry != recent_.end(); ++entry) {
    if (entry->first != key) continue;
    recent_.splice(recent_.begin(), recent_, entry);
    return entry->second;
  }
  return nullptr;
}

// Null if the driver rejects the binary.
std::shared_ptr<const Program> ProgramCache::load(const std::string& binary) const {
  const size_t length = binary.size();
  const auto* data = reinterpret_cast<const unsigned char*>(binary.data());
  Owned<cl::Program> program(
      api().CreateProgramWithBinary(queue_.context, 1, &device_.id, &length, &data, nullptr, nullptr));
  if (!program ||
      api().BuildProgram(program.get(), 1, &device_.id, kBuildOptions, nullptr, nullptr) != cl::SUCCESS) {
    return nullptr;
  }
  return with_kernel(std::move(program));
}

std::shared_ptr<const Program> ProgramCache::compile(const std::string& text) const {
  const char* data = text.c_str();
  cl::Status status;
  Owned<cl::Program> program(api().CreateProgramWithSource(queue_.context, 1, &data, nullptr, &status));
  check(status, "create a program");
  status = api().BuildProgram(program.get(), 1, &device_.id, kBuildOptions, nullptr, nullptr);
  if (status == cl::BUILD_PROGRAM_FAILURE) {
    fail<DeviceError>(
        "the OpenCL driver of ", device_.name, " could not build a kernel:\n",
        query_text(api().GetProgramBuildInfo, program.get(), device_.id, cl::PROGRAM_BUILD_LOG));
  }
  check(status, "build a kernel");
  std::shared_ptr<const Program> built = with_kernel(std::move(program));
  if (!built) fail<DeviceError>("the OpenCL driver of ", device_.name, " built a program without its kernel");
  return built;
}

std::shared_ptr<const Program> ProgramCache::with_kernel(Owned<cl::Program> program) const {
  Owned<cl::Kernel> kernel(api().CreateKernel(program.get(), "run", nullptr));
  if (!kernel) return nullptr;
  const int64_t limit =
      query<size_t>(api().GetKernelWorkGroupInfo, kernel.get(), device_.id, cl::KERNEL_WORK_GROUP_SIZE);
  return std::shared_ptr<Program>(
      new Program{std::move(program), std::move(kernel), std::max<int64_t>(limit, 1), {}});
}

}  // namespace pyacl::opencl
