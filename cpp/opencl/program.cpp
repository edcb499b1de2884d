#include "opencl/program.h"

namespace pyacl::opencl {
namespace {

// Some drivers print warnings to the terminal.
constexpr const char* kBuildOptions = "-cl-std=CL1.2 -w";

std::string binary_of(cl::Program program) {
  std::string binary(query<size_t>(api().GetProgramInfo, program, cl::PROGRAM_BINARY_SIZES), '\0');
  char* data = binary.data();
  const cl::Status status = api().GetProgramInfo(program, cl::PROGRAM_BINARIES, sizeof data, &data, nullptr);
  return status == cl::SUCCESS ? binary : "";
}

std::shared_ptr<const Program> with_kernel(const DeviceInfo& device, Owned<cl::Program> program) {
  const auto built = std::make_shared<Program>();
  built->kernel.reset(api().CreateKernel(program.get(), "run", nullptr));
  if (!built->kernel) return nullptr;
  built->program = std::move(program);
  built->max_group_size = std::max<size_t>(
      query<size_t>(api().GetKernelWorkGroupInfo, built->kernel.get(), device.id, cl::KERNEL_WORK_GROUP_SIZE),
      1);
  return built;
}

}  // namespace

gpu::Device::Compiled compile_program(const DeviceInfo& device, const Queue& queue, const std::string& text) {
  const char* data = text.c_str();
  cl::Status status;
  Owned<cl::Program> program(api().CreateProgramWithSource(queue.context, 1, &data, nullptr, &status));
  check(status, "create a program");
  status = api().BuildProgram(program.get(), 1, &device.id, kBuildOptions, nullptr, nullptr);
  if (status == cl::BUILD_PROGRAM_FAILURE) {
    fail<DeviceError>("the OpenCL driver of ", device.name, " could not build a kernel:\n",
                      query_text(api().GetProgramBuildInfo, program.get(), device.id, cl::PROGRAM_BUILD_LOG));
  }
  check(status, "build a kernel");
  const std::shared_ptr<const Program> built = with_kernel(device, std::move(program));
  if (!built) fail<DeviceError>("the OpenCL driver of ", device.name, " built a program without its kernel");
  return {built, binary_of(built->program.get())};
}

std::shared_ptr<const Program> load_program(const DeviceInfo& device, const Queue& queue,
                                            const std::string& binary) {
  const size_t length = binary.size();
  const auto* data = reinterpret_cast<const unsigned char*>(binary.data());
  Owned<cl::Program> program(
      api().CreateProgramWithBinary(queue.context, 1, &device.id, &length, &data, nullptr, nullptr));
  if (!program ||
      api().BuildProgram(program.get(), 1, &device.id, kBuildOptions, nullptr, nullptr) != cl::SUCCESS)
    return nullptr;
  return with_kernel(device, std::move(program));
}

}  // namespace pyacl::opencl
