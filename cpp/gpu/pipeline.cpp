#include "gpu/pipeline.h"

#include <algorithm>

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

Pipeline::Pipeline(Recipe recipe, Device& device) : recipe_(std::move(recipe)), device_(device.info) {
  for (const Launch& launch : recipe_.launches) programs_.push_back(device.programs.get(launch.source));
}

bool Pipeline::fits_device() const {
  for (size_t i = 0; i < programs_.size(); ++i) {
    const Launch& launch = recipe_.launches[i];
    if (launch.cooperates && launch.group_size > programs_[i]->max_group_size) return false;
  }
  return true;
}

int64_t Pipeline::scratch_bytes() const {
  return round_up(recipe_.scratch_bytes, kScratchAlignment) +
         round_up(recipe_.second_scratch_bytes, kScratchAlignment);
}

void Pipeline::run(const Arrays& arrays, Launcher& launcher) const {
  const auto scratch = [&](int64_t bytes) { return bytes ? launcher.scratch(bytes) : nullptr; };
  const Memory slots[] = {arrays.input,
                          arrays.output,
                          arrays.indices,
                          launcher.tables(*this),
                          scratch(recipe_.scratch_bytes),
                          scratch(recipe_.second_scratch_bytes)};
  for (size_t i = 0; i < programs_.size(); ++i) {
    const Launch& launch = recipe_.launches[i];
    if (launch.cleared.bytes) launcher.clear(slots[size_t(launch.cleared.slot)], launch.cleared.bytes);
    Memory buffers[std::size(slots)];
    for (size_t k = 0; k < launch.arguments.size(); ++k) buffers[k] = slots[size_t(launch.arguments[k])];
    std::vector<int64_t> sizes = launch.source.sizes();
    sizes[0] = arrays.first_input;
    sizes[1] = arrays.first_output;
    const int64_t group_size = std::min(launch.group_size, programs_[i]->max_group_size);
    const int64_t items = round_up(launch.items, group_size),
                  slice = round_up(slice_items(launch, device_), group_size);
    for (int64_t first = 0; first < items; first += slice)
      launcher.launch(*programs_[i], buffers, launch.arguments.size(), sizes,
                      {first, std::min(first + slice, items)}, group_size);
    if (launch.refuse_index) check_indices(launch, launcher, slots[size_t(Slot::scratch)], arrays.indices);
  }
}

}  // namespace pyacl::gpu
