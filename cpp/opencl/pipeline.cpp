#include "opencl/pipeline.h"

#include <algorithm>

namespace pyacl::opencl {
namespace {

// A GPU that shares the host's memory also draws its screen, and its driver ends a job that takes long:
// panfrost after 500 ms. The slowest of them read about a hundred million elements a second.
int64_t slice_items(const Launch& launch, const DeviceInfo& device) {
  constexpr int64_t kSliceSteps = 1 << 24, kStepsAroundReads = 8;
  if (!device.is_gpu || !device.shares_host_memory) return launch.items;
  return std::max<int64_t>(kSliceSteps / (launch.item_steps + kStepsAroundReads), 1);
}

}  // namespace

Pipeline::Pipeline(Recipe recipe, Runtime& runtime) : recipe_(std::move(recipe)), runtime_(runtime) {
  for (const Launch& launch : recipe_.launches) programs_.push_back(runtime.programs.get(launch.source));
  std::vector<int32_t> tables = std::move(recipe_.tables);
  if (tables.empty()) return;
  // Not from the pool: filling one of its blocks would wait for the queue.
  runtime.pool.attempt("allocate a table", [&] {
    cl::Status status;
    tables_.reset(api().CreateBuffer(runtime.queue.context, cl::MEM_READ_ONLY | cl::MEM_COPY_HOST_PTR,
                                     tables.size() * sizeof tables[0], tables.data(), &status));
    return status;
  });
}

bool Pipeline::fits_device() const {
  for (size_t i = 0; i < programs_.size(); ++i) {
    const Launch& launch = recipe_.launches[i];
    if (launch.cooperates && launch.group_size > programs_[i]->max_group_size) return false;
  }
  return true;
}

void Pipeline::run(const Arrays& arrays) const {
  Queue& queue = runtime_.queue;
  const Buffer scratch(runtime_.pool, recipe_.scratch_bytes),
      second(runtime_.pool, recipe_.second_scratch_bytes);
  const cl::Memory slots[] = {arrays.input,  arrays.output,    arrays.indices,
                              tables_.get(), scratch.memory(), second.memory()};
  for (size_t i = 0; i < programs_.size(); ++i) {
    const Launch& launch = recipe_.launches[i];
    if (launch.cleared.bytes) {
      const uint32_t zero = 0;
      runtime_.pool.attempt("clear a buffer", [&] {
        return api().EnqueueFillBuffer(queue.handle, slots[size_t(launch.cleared.slot)], &zero, sizeof zero,
                                       0, launch.cleared.bytes, 0, nullptr, nullptr);
      });
    }
    cl::Memory buffers[std::size(slots)];
    for (size_t k = 0; k < launch.arguments.size(); ++k) buffers[k] = slots[size_t(launch.arguments[k])];
    std::vector<int64_t> sizes = launch.source.sizes();
    sizes[0] = arrays.first_input, sizes[1] = arrays.first_output;
    const int64_t group_size = std::min(launch.group_size, programs_[i]->max_group_size);
    const int64_t items = round_up(launch.items, group_size),
                  slice = round_up(slice_items(launch, runtime_.info), group_size);
    for (int64_t first = 0; first < items; first += slice) {
      runtime_.pool.attempt("run a kernel", [&] {
        return queue.launch(programs_[i]->kernel.get(), buffers, launch.arguments.size(), sizes,
                            {first, std::min(first + slice, items)}, group_size);
      });
    }
    if (launch.refuse_index) check_indices(launch, scratch.memory(), arrays.indices);
  }
}

// The verdict is 0, or the complement of the place of the first bad index.
void Pipeline::check_indices(const Launch& launch, cl::Memory verdict, cl::Memory indices) const {
  const auto read = [&](cl::Memory memory, size_t place, auto value) {
    check(api().EnqueueReadBuffer(runtime_.queue.handle, memory, true, place * sizeof value, sizeof value,
                                  &value, 0, nullptr, nullptr),
          "check the indices");
    return value;
  };
  if (const uint32_t found = read(verdict, 0, uint32_t{}))
    launch.refuse_index(read(indices, ~found, int64_t{}));
}

}  // namespace pyacl::opencl
