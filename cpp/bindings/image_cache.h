// What runs each size of image that a preprocess has met, on the CPU and on devices.
#pragma once

#include <map>
#include <tuple>

#include "cpu/preprocess/preprocess.h"
#include "gpu/operator.h"
#include "plan/scaled_frame.h"

namespace pyacl::bindings {

struct ImageKey {
  gpu::Device* device;  // null for the CPU
  int64_t count;           // of images that share a launch
  cpu::ImageForm form;
  ImageBox box;
  std::optional<FrameStep> step = std::nullopt;

  auto fields() const {
    const PerAxis<Interval> ends = box.value_or(PerAxis<Interval>{});
    return std::tuple(device, count, form.fields(), box.has_value(), ends[kHeight].start,
                      ends[kHeight].stop, ends[kWidth].start, ends[kWidth].stop, step.has_value(),
                      step.value_or(FrameStep{}).fields());
  }
  bool operator<(const ImageKey& other) const { return fields() < other.fields(); }
};

// One of the two. They are shared, as another thread may empty the cache while they run.
struct ImageRunner {
  std::shared_ptr<const cpu::ImageKernel> kernel;
  std::shared_ptr<gpu::Operator> device_operator;
  int64_t table_bytes = 0;
};

// The cache starts afresh when it is full. The GIL guards it.
class ImageCache {
 public:
  const ImageRunner* find(const ImageKey& key) const {
    const auto found = kept_.find(key);
    return found == kept_.end() ? nullptr : &found->second;
  }

  void keep(const ImageKey& key, const ImageRunner& runner) {
    const int64_t bytes = runner.table_bytes + kEntryBytes;
    if (bytes > kMostBytes) return;
    if (bytes_ + bytes > kMostBytes) {
      kept_.clear();
      bytes_ = 0;
    }
    if (kept_.emplace(key, runner).second) bytes_ += bytes;
  }

  std::vector<std::shared_ptr<gpu::Operator>> device_operators() const {
    std::vector<std::shared_ptr<gpu::Operator>> found;
    for (const auto& [key, runner] : kept_)
      if (key.device) found.push_back(runner.device_operator);
    return found;
  }

  int64_t bytes() const { return bytes_; }

 private:
  static constexpr int64_t kMostBytes = 8 << 20, kEntryBytes = 2048;

  std::map<ImageKey, ImageRunner> kept_;
  int64_t bytes_ = 0;
};

}  // namespace pyacl::bindings
