#include "opencl/self_test.h"

#include "gpu/recipes/candidates.h"
#include "gpu/recipes/preprocess.h"
#include "opencl/device.h"
#include "plan/any_plan.h"

namespace pyacl::opencl {
namespace {

using gpu::Tier;
using Bytes = std::vector<uint8_t>;

struct Probe {
  std::function<std::vector<gpu::Candidate>(const gpu::DeviceInfo&, Tier)> candidates;
  Bytes input, answer;
};

template <class Plan>
auto candidates_for(Plan plan) {
  return [plan = std::make_shared<Plan>(std::move(plan))](const gpu::DeviceInfo& device, Tier tier) {
    static const gpu::Storage dense;
    return candidates(*plan, gpu::Target{dense, device, tier});
  };
}

PoolSpec pooling(PoolMode mode, int64_t planes, int64_t height, int64_t width) {
  PoolSpec spec;
  spec.input = {DType::u8, planes, {1, height, width}, 1};
  spec.mode = mode;
  return spec;
}

// Each plane has its winner in another place, so every work-item's share counts.
Probe whole_planes(PoolMode mode, int64_t length) {
  PoolSpec spec = pooling(mode, length, 1, length);
  spec.bins = {0, 1, 1};
  Probe probe{candidates_for(plan_pool(spec)), Bytes(length * length), Bytes(length)};
  for (int64_t plane = 0; plane < length; ++plane) {
    uint8_t* const row = &probe.input[plane * length];
    for (int64_t x = 0; x < length; ++x) row[(plane + x * 37) % length] = uint8_t(x % 200);
    probe.answer[plane] = uint8_t(200 + plane % 50);
    for (int64_t copy = 0; copy < (mode == PoolMode::majority ? 3 : 1); ++copy)
      row[(plane + copy * 101) % length] = probe.answer[plane];
  }
  return probe;
}

// Each plane holds each of an odd number of levels equally often.
Probe middle_levels() {
  constexpr int64_t kPlanes = 5, kLevels = 101, kLength = 11 * kLevels;
  PoolSpec spec = pooling(PoolMode::median, kPlanes, 1, kLength);
  spec.bins = {0, 1, 1};
  Probe probe{candidates_for(plan_pool(spec)), Bytes(kPlanes * kLength), Bytes(kPlanes)};
  for (int64_t i = 0; i < kPlanes * kLength; ++i)
    probe.input[i] = uint8_t(i / kLength * 20 + i * 37 % kLevels);
  for (int64_t plane = 0; plane < kPlanes; ++plane) probe.answer[plane] = uint8_t(plane * 20 + kLevels / 2);
  return probe;
}

// The greatest and the mean of each 2x2 block of a picture whose blocks are flat.
Probe halving(bool pools) {
  constexpr int64_t kSide = 45;
  PoolSpec pool = pooling(PoolMode::max, 3, 2 * kSide, 2 * kSide);
  pool.kernel = pool.stride = {1, 2, 2};
  ScaleSpec scale;
  scale.input = pool.input;
  scale.size = {1, kSide, kSide};
  scale.method = Method::area;
  Probe probe{candidates_for(plan_pool(pool)), Bytes(pool.input.elements()),
              Bytes(pool.input.elements() / 4)};
  if (!pools) probe.candidates = candidates_for(plan_scale(scale));
  for (size_t i = 0; i < probe.input.size(); ++i) {
    const size_t block = i / (4 * kSide) * kSide + i % (2 * kSide) / 2;
    probe.input[i] = probe.answer[block] = uint8_t(block * 37 % 251);
  }
  return probe;
}

// The greatest of each 7x7 window of a picture that rises to the right and downwards.
Probe sliding() {
  constexpr int64_t kSide = 100, kOutputs = kSide - 6;
  PoolSpec spec = pooling(PoolMode::max, 1, kSide, kSide);
  spec.kernel = {1, 7, 7};
  Probe probe{candidates_for(plan_pool(spec)), Bytes(kSide * kSide), Bytes(kOutputs * kOutputs)};
  for (size_t i = 0; i < probe.input.size(); ++i) probe.input[i] = uint8_t(i / kSide + i % kSide);
  for (size_t i = 0; i < probe.answer.size(); ++i)
    probe.answer[i] = uint8_t(i / kOutputs + i % kOutputs + 12);
  return probe;
}

// Flat pictures at other sizes, as images that the device plans, or else that come with their plan.
Probe preprocessing(bool is_planned_here) {
  constexpr int64_t kSide = 61, kResultSide = 45, kImages = 3;
  PreprocessSpec spec;
  spec.framing.canvas = {1, kResultSide, kResultSide};
  spec.output_dtype = DType::u8;
  spec.sources = {0};
  const auto plan = std::make_shared<PreprocessPlan>(plan_preprocess(spec));
  gpu::ImageBatch batch;
  Probe probe;
  for (int64_t i = 0; i < kImages; ++i) {
    gpu::DeviceImage image{plan.get(), {1, kSide, kSide}, 1, 0, {{i * kSide * kSide, kSide, 1}}};
    image.target = i * plan->output.elements();
    if (is_planned_here) image.rules = image_rules(*plan, image.size, {});
    if (!is_planned_here)
      image.planned =
          std::make_shared<ImagePlan>(plan_image(*plan, {DType::u8, 1, image.size, 1}, {}, false));
    batch.images.push_back(image);
    probe.input.resize((i + 1) * kSide * kSide, uint8_t(20 + 100 * i));
    probe.answer.resize((i + 1) * kResultSide * kResultSide, uint8_t(20 + 100 * i));
  }
  probe.candidates = [plan, batch](const gpu::DeviceInfo& device, Tier) {
    return std::vector<gpu::Candidate>{[&] { return preprocess_recipe(batch, device); }};
  };
  return probe;
}

Probe probe_for(std::string_view file) {
  if (file == "pool_teams") return whole_planes(PoolMode::max, 256);
  if (file == "pool_majority") return whole_planes(PoolMode::majority, 300);
  if (file == "pool_median") return middle_levels();
  if (file == "pool_rows") return sliding();
  if (file == "pool_staged" || file == "scale_passes") return halving(file == "pool_staged");
  if (file == "image_plan" || file == "preprocess") return preprocessing(file == "image_plan");
  throw std::logic_error("every kernel that cooperates has a probe");
}

void copy_bytes(std::byte* target, const std::byte* source, int64_t bytes) {
  std::memcpy(target, source, bytes);
}

bool gives_answer(const gpu::Pipeline& pipeline, const Probe& probe, Device& device) {
  Runtime& runtime = device.runtime();
  const Buffer input(runtime.pool, probe.input.size()), output(runtime.pool, probe.answer.size());
  Bytes result(probe.answer.size(), 255);
  runtime.transfers.upload(reinterpret_cast<const std::byte*>(probe.input.data()), input, copy_bytes);
  runtime.transfers.upload(reinterpret_cast<const std::byte*>(result.data()), output, copy_bytes);
  device.run(pipeline, {input.memory(), output.memory()});
  runtime.transfers.download(output, reinterpret_cast<std::byte*>(result.data()), copy_bytes);
  return result == probe.answer;
}

// The general program where there is one, as other calls may share it. Work-groups shrink until they fit.
bool passes(Device& device, std::string_view file) {
  const Probe probe = probe_for(file);
  for (gpu::DeviceInfo limits = device.info; limits.max_group_size > 0;
       limits.max_group_size = group_size_for(limits) / 2) {
    for (const Tier tier : {Tier::general, Tier::specialised}) {
      for (const gpu::Candidate& candidate : probe.candidates(limits, tier)) {
        gpu::Recipe recipe = candidate();
        if (recipe.launches[0].source.main_file() != file || !recipe.launches[0].cooperates) continue;
        const gpu::Pipeline pipeline(std::move(recipe), device);
        if (pipeline.fits_device()) return gives_answer(pipeline, probe, device);
      }
    }
  }
  return false;
}

}  // namespace

void DriverSelfTest::check(Device& device, const gpu::Recipe& recipe) {
  std::unique_lock lock(mutex_);
  for (const gpu::Launch& launch : recipe.launches) {
    const std::string_view file = launch.source.main_file();
    if (!failed_.empty() || !launch.cooperates || passed_.count(file)) continue;
    lock.unlock();  // other calls must not wait for this compilation
    const bool has_passed = passes(device, file);
    lock.lock();
    has_passed ? void(passed_.emplace(file)) : void(failed_ = recipe.name);
  }
  if (failed_.empty()) return;
  fail<DeviceError>("the OpenCL driver of ", device.info.name,
                    " gave a wrong answer to a known problem of the kernel ", failed_,
                    "; update the driver, or use device='cpu'");
}

}  // namespace pyacl::opencl
