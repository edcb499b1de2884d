#include "gpu/pipeline.h"

#include <algorithm>
#include <atomic>
#include <future>

#include "gpu/fork.h"

namespace pyacl::gpu {
namespace {

// A GPU that shares the host's memory also draws its screen, and its driver ends a job that takes long:
// panfrost after 500 ms. The slowest of them read about a hundred million elements a second.
int64_t slice_items(const Launch& launch, const DeviceInfo& device) {
  constexpr int64_t kSliceSteps = 1 << 24, kStepsAroundReads = 8;
  if (!device.is_gpu || !device.shares_host_memory) return launch.items;
  return std::max<int64_t>(kSliceSteps / (launch.item_steps + kStepsAroundReads), 1);
}

// The verdict is 0, or the complement of the place of the first bad index.
void check_indices(const Launch& launch, Launcher& launcher, Memory verdict, Memory indices) {
  uint32_t found = 0;
  launcher.read(verdict, 0, &found, sizeof found);
  if (!found) return;
  int64_t index = 0;
  launcher.read(indices, int64_t{~found} * sizeof index, &index, sizeof index);
  launch.refuse_index(index);
}

}  // namespace

Pipeline::Pipeline(Recipe recipe, Device& device)
    : recipe_(std::move(recipe)), device_(device.info), programs_(recipe_.launches.size()) {
  const auto is_missing = [&](const Launch& launch) { return !device.programs.is_in_memory(launch.source); };
  const int64_t further =
      device_.compilers > 1 ? std::count_if(recipe_.launches.begin() + 1, recipe_.launches.end(), is_missing)
                            : 0;
  std::atomic<size_t> next{0};
  const auto build = [&] {
    for (size_t i; (i = next++) < programs_.size();)
      programs_[i] = device.programs.get(recipe_.launches[i].source);
  };
  std::vector<std::future<void>> helpers(std::min(further, device_.compilers - 1));
  for (std::future<void>& helper : helpers) helper = std::async(std::launch::async, build);
  build();
  for (std::future<void>& helper : helpers) helper.get();
}

bool Pipeline::fits_device() const {
  for (size_t i = 0; i < programs_.size(); ++i) {
    const Launch& launch = recipe_.launches[i];
    if (launch.cooperates && launch.group_size > programs_[i]->max_group_size) return false;
  }
  return true;
}

int64_t Pipeline::scratch_bytes() const {
  int64_t total = 0;
  for (const int64_t bytes : recipe_.scratch_bytes) total += round_up(bytes, kScratchAlignment);
  return total;
}

void Pipeline::run(const Arrays& arrays, Launcher& launcher) const {
  std::vector<Memory> slots = {nullptr, arrays.input, arrays.output, arrays.indices, launcher.tables(*this)};
  for (const int64_t bytes : recipe_.scratch_bytes) slots.push_back(launcher.scratch(bytes));
  for (size_t i = 0; i < programs_.size(); ++i) {
    const Launch& launch = recipe_.launches[i];
    const Memory cleared = slots[size_t(launch.cleared.slot)];
    if (cleared) launcher.clear(cleared, launch.cleared.bytes);
    Memory buffers[Launcher::kMostBuffers];
    for (size_t k = 0; k < launch.arguments.size(); ++k) buffers[k] = slots[size_t(launch.arguments[k])];
    const int64_t group_size = std::min(launch.group_size, programs_[i]->max_group_size);
    const int64_t items = round_up(launch.items, group_size),
                  slice = round_up(slice_items(launch, device_), group_size);
    for (int64_t first = 0; first < items; first += slice)
      launcher.launch(*programs_[i], buffers, launch.arguments.size(), launch.source.sizes(),
                      {first, std::min(first + slice, items)}, group_size);
    if (launch.refuse_index) check_indices(launch, launcher, cleared, arrays.indices);
  }
}

std::shared_ptr<const Pipeline> fitting_pipeline(
    Device& device, const std::function<std::optional<Recipe>(const DeviceInfo&)>& make) {
  refuse_if_forked();
  for (DeviceInfo limits = device.info;; limits.max_group_size = group_size_for(limits) / 2) {
    std::optional<Recipe> recipe = make(limits);
    if (!recipe) return nullptr;
    device.admit(*recipe);
    auto pipeline = std::make_shared<Pipeline>(std::move(*recipe), device);
    if (pipeline->fits_device()) return pipeline;
  }
}

}  // namespace pyacl::gpu
