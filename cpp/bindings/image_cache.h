// What a preprocess has made for each size of image that it has met, for the CPU and for devices.
#pragma once

#include <map>
#include <tuple>

#include "bindings/cpython/gil.h"
#include "cpu/preprocess/preprocess.h"
#include "cpu/runtime/thread_pool.h"
#include "plan/scaled_frame.h"

namespace pyacl::bindings {

struct ImageKey {
  bool is_for_device;
  cpu::ImageForm form;
  ImageBox box;
  std::optional<FrameStep> step = std::nullopt;

  auto fields() const {
    const PerAxis<Interval> ends = box.value_or(PerAxis<Interval>{});
    return std::tuple(is_for_device, form.fields(), box.has_value(), ends[kHeight].start, ends[kHeight].stop,
                      ends[kWidth].start, ends[kWidth].stop, step.has_value(),
                      step.value_or(FrameStep{}).fields());
  }
  bool operator<(const ImageKey& other) const { return fields() < other.fields(); }
};

// One of the two. They are shared, as another thread may empty the cache while they run.
struct ImageRunner {
  std::shared_ptr<const cpu::ImageKernel> kernel;
  std::shared_ptr<const ImagePlan> plan;
  int64_t table_bytes = 0;
};

using ImageRunners = std::map<ImageKey, ImageRunner>;

// The cache starts afresh when it is full. The GIL guards it.
class ImageCache {
 public:
  // Fills in each of `wanted`. Planning a new size takes a good part of the time of running it, so the
  // threads share that too.
  void find_or_make(const PreprocessPlan& plan, ImageRunners& wanted) {
    constexpr double kPlanNanoseconds = 40e3;
    std::vector<ImageRunners::value_type*> missing;
    for (auto& entry : wanted) {
      const ImageRunner* kept = find(entry.first);
      kept ? void(entry.second = *kept) : missing.push_back(&entry);
    }
    if (missing.empty()) return;
    without_gil([&] {
      cpu::parallel_for(int64_t(missing.size()), kPlanNanoseconds, [&](Range range) {
        for (int64_t i = range.begin; i < range.end; ++i) missing[i]->second = make(plan, missing[i]->first);
      });
    });
    for (const auto* entry : missing) keep(entry->first, entry->second);
  }

  int64_t bytes() const { return bytes_; }

 private:
  static ImageRunner make(const PreprocessPlan& plan, const ImageKey& key) {
    ImagePlan image = key.step ? key.step->plan(plan, key.form.upright, key.box)
                               : plan_image(plan, key.form.upright, key.box, key.form.has_alpha);
    if (key.is_for_device) {
      const int64_t bytes = image.scale.table_bytes();
      return {nullptr, std::make_shared<ImagePlan>(std::move(image)), bytes};
    }
    const bool scales_planes = key.step && key.step->kind != FrameStep::convert;
    const auto kernel = std::make_shared<cpu::ImageKernel>(
        scales_planes ? key.step->planes_plan(plan, key.box) : plan, key.form, std::move(image));
    return {kernel, nullptr, kernel->table_bytes()};
  }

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

  static constexpr int64_t kMostBytes = 8 << 20, kEntryBytes = 2048;

  ImageRunners kept_;
  int64_t bytes_ = 0;
};

}  // namespace pyacl::bindings
