#include "gpu/recipes/candidates.h"

namespace pyacl::gpu {

std::vector<Candidate> candidates(const Permutation& permutation, const DeviceInfo& device, Tier tier) {
  if (tier == Tier::family) return {};
  return {[=, &device] {
    Source source({"permute"}, tier, permutation.elements());
    define_types(source, permutation.bits, permutation.bits, false, device);
    source.define("AXES", int64_t(permutation.axes.size()));
    for (size_t i = 0; i < Permutation::kMostAxes; ++i) {
      const auto [count, step] =
          i < permutation.axes.size() ? permutation.axes[i] : std::pair<int64_t, int64_t>{};
      source.size("COUNT_" + std::to_string(i), count);
      source.size("STEP_" + std::to_string(i), step);
    }
    return Recipe{recipe_name(permutation.bits, "permute"),
                  {independent_launch(std::move(source), {Slot::input, Slot::output}, permutation.elements(),
                                      group_size_for(device))}};
  }};
}

}  // namespace pyacl::gpu
