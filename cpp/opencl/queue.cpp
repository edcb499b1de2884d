#include "opencl/queue.h"

#include <utility>

namespace pyacl::opencl {
namespace {

// Drivers queue without limit. At each milestone a caller waits for the one before, so that one who
// never synchronizes cannot fill the host's memory with commands.
constexpr int64_t kLaunchesPerMilestone = 512;

}  // namespace

Queue::Queue(const DeviceInfo& device) {
  const intptr_t properties[] = {cl::CONTEXT_PLATFORM, reinterpret_cast<intptr_t>(device.platform), 0};
  cl::Status status;
  context = api().CreateContext(properties, 1, &device.id, nullptr, nullptr, &status);
  check(status, "open the device");
  handle = api().CreateCommandQueue(context, device.id, 0, &status);
  if (status != cl::SUCCESS) api().ReleaseContext(context);
  check(status, "create a queue");
}

cl::Status Queue::launch(cl::Kernel kernel, void* const* buffers, size_t buffer_count,
                         const std::vector<int64_t>& sizes, Range items, size_t group_size) {
  std::unique_lock lock(mutex_);
  cl::Status status = api().SetKernelArg(kernel, buffer_count, sizes.size() * sizeof sizes[0], sizes.data());
  for (size_t i = 0; i < buffer_count && status == cl::SUCCESS; ++i) {
    status = api().SetKernelArg(kernel, i, sizeof buffers[i], &buffers[i]);
  }
  if (status != cl::SUCCESS) return status;
  cl::Event event = nullptr;
  const size_t offset = items.begin, count = items.size();
  status = api().EnqueueNDRangeKernel(handle, kernel, 1, &offset, &count, &group_size, 0, nullptr,
                                      ++launches_ % kLaunchesPerMilestone == 0 ? &event : nullptr);
  if (status != cl::SUCCESS) return status;
  Owned<cl::Event> passed = event ? std::exchange(milestone_, Owned<cl::Event>(event)) : nullptr;
  lock.unlock();
  status = api().Flush(handle);
  wait_for(std::move(passed));
  return status;
}

void Queue::finish() const { check(api().Finish(handle), "finish its work"); }

void wait_for(Owned<cl::Event> event) {
  const cl::Event handle = event.get();
  if (handle) check(api().WaitForEvents(1, &handle), "finish its work");
}

}  // namespace pyacl::opencl
