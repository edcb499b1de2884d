#include "gpu/recipes/min_valid.h"

#include "gpu/recipes/elementwise.h"

namespace pyacl::gpu {

void add_min_valid(Recipe& recipe, Slot from, Slot to, const Plan& plan, const MinValid& min_valid,
                   const Stage& count, Target target) {
  const auto add = [&](Source source, bool flags, const Tensor& tensor, std::vector<Slot> slots) {
    define_types(source, plan.input.dtype, plan.output.dtype, false, target.device);
    define_nodata(source, min_valid.nodata);
    source.define("FLAGS", flags);
    source.size("IS_SHARE", min_valid.is_share);
    source.bits("LOWEST", Element::of(min_valid.lowest).bits);
    source.bits("HIGHEST", Element::of(min_valid.highest).bits);
    recipe.launches.push_back(independent_launch(std::move(source), std::move(slots), tensor.elements(),
                                                 group_size_for(target.device)));
  };
  const Slot flags = recipe.add_scratch(plan.input.elements()),
             counts = recipe.add_scratch(plan.output.elements() * sizeof(float));
  const std::string name = recipe.name;
  add(runs_source({"min_valid"}, plan.input, target), true, plan.input, {from, flags});
  count(recipe, flags, counts);
  add(Source({"min_valid"}, Tier::general, plan.output.elements()), false, plan.output, {counts, to});
  recipe.name = name;
}

}  // namespace pyacl::gpu
