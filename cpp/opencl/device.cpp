#include "opencl/device.h"

namespace pyacl::opencl {
namespace {

std::mutex opening_mutex;
std::atomic<Device*> last_opened{nullptr};

}  // namespace

Runtime& Device::runtime() {
  refuse_if_forked();
  if (Runtime* open = runtime_) return *open;
  const std::lock_guard lock(opening_mutex);
  if (!runtime_) {
    check_profile(info);
    runtime_ = new Runtime(info);
    opened_before_ = last_opened;
    last_opened = this;
  }
  return *runtime_;
}

const std::vector<Device*>& devices() {
  refuse_if_forked();
  static const std::vector<Device*>* const all = [] {
    std::vector<Device*> found;
    for (DeviceInfo& info : find_devices()) found.push_back(&Device::create(std::move(info)));
    return new std::vector<Device*>(std::move(found));
  }();
  return *all;
}

void synchronize() {
  for (Device* device = last_opened; device; device = device->opened_before_)
    device->runtime().queue.finish();
}

}  // namespace pyacl::opencl
