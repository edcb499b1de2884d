#include "opencl/self_test.h"

#include "gpu/recipes/candidates.h"
#include "opencl/device.h"
#include "plan/any_plan.h"

namespace pyacl::opencl {
namespace {

using gpu::Tier;
using Bytes = std::vector<uint8_t>;

struct Probe {
  AnyPlan plan;
  Bytes input, answer;
};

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
  Probe probe{AnyPlan(plan_pool(spec)), Bytes(length * length), Bytes(length)};
  for (int64_t plane = 0; plane < length; ++plane) {
    uint8_t* const row = &probe.input[plane * length];
    for (int64_t x = 0; x < length; ++x) row[(plane + x * 37) % length] = uint8_t(x % 200);
    probe.answer[plane] = uint8_t(200 + plane % 50);
    for (int64_t copy = 0; copy < (mode == PoolMode::majority ? 3 : 1); ++copy)
      row[(plane + copy * 101) % length] = probe.answer[plane];
  }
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
  Probe probe{pools ? AnyPlan(plan_pool(pool)) : AnyPlan(plan_scale(scale)), Bytes(pool.input.elements()),
              Bytes(pool.input.elements() / 4)};
  for (size_t i = 0; i < probe.input.size(); ++i) {
    const size_t block = i / (4 * kSide) * kSide + i % (2 * kSide) / 2;
    probe.input[i] = probe.answer[block] = uint8_t(block * 37 % 251);
  }
  return probe;
}

Probe probe_for(std::string_view file) {
  if (file == "pool_teams") return whole_planes(PoolMode::max, 256);
  if (file == "pool_majority") return whole_planes(PoolMode::majority, 300);
  if (file == "pool_staged" || file == "scale_tile_main") return halving(file == "pool_staged");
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
      for (const gpu::Candidate& candidate :
           probe.plan.visit([&](const auto& plan) { return candidates(plan, limits, tier); })) {
        gpu::Recipe recipe = candidate();
        if (recipe.launches[0].source.main_file() != file) continue;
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
