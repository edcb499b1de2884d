// A libFuzzer target. A plan of any size must get recipes that can be launched: in every tier, for any view
// and on each kind of device. Nothing is compiled or run.
#include <cstdio>
#include <cstdlib>

#include "arguments.h"
#include "gpu/launcher.h"
#include "gpu/recipes/candidates.h"
#include "opencl/discovery.h"

namespace pyacl::fuzz {
namespace {

// Larger tables would take most of the fuzzer's time.
constexpr int64_t kMostTableBytes = 4 << 20, kMostScaledSide = 1 << 21;

// Their number grows with the logarithm of a window at most.
constexpr size_t kMostLaunches = 64;

gpu::DeviceInfo draw_device(Arguments& arguments) {
  gpu::DeviceInfo device{};
  device.is_gpu = true;
  device.has_float64 = !arguments.one_in(4);
  device.shares_host_memory = arguments.one_in(4);
  device.has_local_memory = !arguments.one_in(4);
  device.memory_bytes = device.max_buffer_bytes = int64_t{80} << 30;
  device.local_bytes = arguments.one_in(4) ? 8 << 10 : 48 << 10;
  device.max_group_size = arguments.one_in(4) ? 1 << arguments.between(0, 7) : 1024;
  device.compute_units = arguments.one_in(4) ? arguments.between(1, 16) : 132;
  return device;
}

// With gaps, skipped elements and flips.
gpu::Storage draw_storage(const Tensor& input, Arguments& arguments) {
  if (!arguments.one_in(3)) return {};
  const int64_t middle = input.outer % 2 == 0 && arguments.one_in(2) ? 2 : 1;
  gpu::Storage storage{{}, arguments.between(0, 3)};
  int64_t step = 1;
  for (const int64_t count : {input.inner, input.size[kWidth], input.size[kHeight], input.size[kDepth],
                              middle, input.outer / middle}) {
    if (arguments.one_in(4)) step += arguments.between(1, 3);
    storage.runs.insert(storage.runs.begin(), {count, arguments.one_in(6) ? -step : step});
    step *= count;
  }
  return storage;
}

void require(bool holds, const std::string& name, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "%s lacks %s\n", name.c_str(), what);
  std::abort();
}

void check_recipe(const gpu::Recipe& recipe, const gpu::DeviceInfo& device) {
  require(!recipe.launches.empty() && recipe.launches.size() <= kMostLaunches, recipe.name, "a few launches");
  for (const gpu::Launch& launch : recipe.launches) {
    require(launch.items > 0, recipe.name, "work-items");
    require(launch.group_size > 0 && launch.group_size <= device.max_group_size, recipe.name,
            "a group that fits");
    const size_t buffers = launch.arguments.size();
    require(buffers <= gpu::Launcher::kMostBuffers &&
                int64_t(8 * (buffers + launch.source.sizes().size())) <= opencl::kArgumentBytes,
            recipe.name, "arguments that fit");
  }
}

template <class PlanType>
void check(const PlanType& plan, bool takes_views, Arguments& arguments) {
  const gpu::DeviceInfo device = draw_device(arguments);
  if (std::max(plan.input.bytes(), plan.output.bytes()) > device.memory_bytes) return;
  const gpu::Storage storage = takes_views ? draw_storage(plan.input, arguments) : gpu::Storage{};
  const auto tabulated = gpu::with_needed_tables(std::make_shared<const AnyPlan>(plan), device);
  if (tabulated->table_bytes() > kMostTableBytes) return;
  try {
    for (const gpu::Tier tier : {gpu::Tier::general, gpu::Tier::family, gpu::Tier::specialised}) {
      const std::vector<gpu::Candidate> found =
          gpu::candidates(tabulated->template as<PlanType>(), {storage, device, tier});
      require(!found.empty() || tier != gpu::Tier::specialised, "a plan", "a specialised recipe");
      for (const gpu::Candidate& candidate : found) check_recipe(candidate(), device);
    }
  } catch (const DeviceError& error) {
    require(!device.has_float64, error.what(), "a reason");
  }
}

bool has_short_sides(const Tensor& tensor) {
  return *std::max_element(tensor.size.begin(), tensor.size.end()) <= kMostScaledSide;
}

template <class PlanType>
void check_either_way(const std::optional<PlanType>& plan, Arguments& arguments) {
  if (!plan) return;
  if (!arguments.one_in(4)) return check(*plan, true, arguments);
  if (!has_short_sides(plan->input) || !has_short_sides(plan->output)) return;
  if (const auto adjoint = unless_refused([&] { return plan_adjoint(*plan, plan->output); }))
    check(*adjoint, true, arguments);
}

void fuzz_pool(int rank, Arguments& arguments) {
  const auto plan = unless_refused([&] { return plan_pool(arguments.pool(rank)); });
  if (plan && plan->with_indices() && is_float(plan->input.dtype) && arguments.one_in(2))
    return check(plan_max_backward(*plan, plan->output), false, arguments);
  check_either_way(plan, arguments);
}

void fuzz_scale(int rank, Arguments& arguments) {
  const ScaleSpec spec = arguments.scale(rank);
  const auto output = unless_refused([&] { return scale_output(spec); });
  if (output && has_short_sides(spec.input) && has_short_sides(*output))
    check_either_way(unless_refused([&] { return plan_scale(spec); }), arguments);
}

}  // namespace
}  // namespace pyacl::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace pyacl::fuzz;
  Arguments arguments(data, size, Arguments::Sizes::any);
  const int64_t choice = arguments.between(0, 8);
  const int rank = int(arguments.between(1, 3));
  if (choice < 4) {
    fuzz_pool(rank, arguments);
  } else if (choice < 8) {
    fuzz_scale(rank, arguments);
  } else {
    check_either_way(unless_refused([&] { return arguments.planned_pad(rank); }), arguments);
  }
  return 0;
}
