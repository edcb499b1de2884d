#include "opencl/device.h"

#include "opencl/queue_launcher.h"

namespace pyacl::opencl {
namespace {

std::mutex opening_mutex;
std::atomic<Device*> last_opened{nullptr};

class QueueTrial final : public gpu::Trial {
 public:
  QueueTrial(Device& device, const gpu::Footprint& footprint)
      : device_(device),
        input_(device.runtime().pool, footprint.input_span.end),
        output_(device.runtime().pool, footprint.output_bytes),
        indices_(device.runtime().pool, footprint.index_bytes) {
    device.runtime().pool.attempt("fill a buffer", [&] {
      return api().EnqueueFillBuffer(device.runtime().queue.handle, input_.memory(), &kPattern, 1, 0,
                                     input_.bytes(), 0, nullptr, nullptr);
    });
  }

  void run_and_wait(const gpu::Pipeline& pipeline, int calls) override {
    for (int call = 0; call < calls; ++call)
      device_.run(pipeline, {input_.memory(), output_.memory(), indices_.memory()});
    device_.runtime().queue.finish();
  }

 private:
  Device& device_;
  const Buffer input_, output_, indices_;
};

}  // namespace

Runtime& Device::runtime() {
  gpu::refuse_if_forked();
  if (Runtime* open = runtime_) return *open;
  const std::lock_guard lock(opening_mutex);
  if (!runtime_) {
    check_profile(details);
    runtime_ = new Runtime(details);
    opened_before_ = last_opened;
    last_opened = this;
  }
  return *runtime_;
}

std::unique_ptr<gpu::Trial> Device::trial(const gpu::Footprint& footprint) {
  return std::make_unique<QueueTrial>(*this, footprint);
}

void Device::run(const gpu::Pipeline& pipeline, const gpu::Arrays& arrays) {
  QueueLauncher launcher(runtime());
  pipeline.run(arrays, launcher);
}

const std::vector<Device*>& devices() {
  gpu::refuse_if_forked();
  static const std::vector<Device*>* const all = [] {
    std::vector<Device*> found;
    for (const DeviceInfo& info : find_devices()) found.push_back(&Device::create(info));
    return new std::vector<Device*>(std::move(found));
  }();
  return *all;
}

void synchronize() {
  for (Device* device = last_opened; device; device = device->opened_before_)
    device->runtime().queue.finish();
}

}  // namespace pyacl::opencl
