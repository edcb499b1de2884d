// Labels that vote, through cl/scale_votes.cl.
#include "gpu/recipes/scale.h"

namespace pyacl::gpu {
namespace {

std::vector<int64_t> vote_table(const AxisTaps& taps) {
  std::vector<int64_t> table;
  table.reserve(taps.outputs * (taps.width + 3));
  for (int64_t i = 0; i < taps.outputs; ++i) {
    table.insert(table.end(), {taps.first[i], taps.count[i], int64_t(taps.outside_of(i))});
    for (int64_t k = 0; k < taps.width; ++k) table.push_back(int64_t(taps.weights[i * taps.width + k]));
  }
  return table;
}

}  // namespace

std::vector<Stage> voting_stages(const ScalePlan& plan, Target target) {
  return {[=, &plan](Recipe& recipe, Slot from, Slot to) {
    const DType dtype = plan.input.dtype;
    const Strides strides = target.storage.of_input(plan.input);
    PerAxis<int64_t> tables;
    for (const int axis : {kDepth, kHeight, kWidth})
      tables[axis] = recipe.add_table(vote_table(plan.axes[axis])) / 2;
    const int64_t extent =
        std::max({2 * strides.reach(plan.input), plan.output.elements(), int64_t(recipe.tables.size())});
    Source source({"scale_votes"}, target.tier, extent);
    define_types(source, dtype, dtype, false, target.device);
    define_shapes(source, plan.input, plan.output);
    define_strides(source, "IN", strides);
    define_strides(source, "OUT", target.storage.of_output(plan.output));
    for (const int axis : {kDepth, kHeight, kWidth}) {
      source.size(on_axis("TABLE", axis), tables[axis]);
      source.size(on_axis("WIDTH", axis), plan.axes[axis].width);
    }
    source.bits("FLIP", unsigned_flip(dtype));
    source.bits("BORDER_BITS", plan.border_element.bits);
    source.bits("MARKER", plan.nodata ? plan.nodata->input.bits : 0);
    source.setting("HAS_NODATA", plan.nodata.has_value());
    recipe.name = recipe_name(dtype, "scale_votes");
    recipe.launches.push_back(independent_launch(std::move(source), {from, to, Slot::tables},
                                                 plan.output.elements(), group_size_for(target.device)));
    recipe.launches.back().item_steps = plan.most_taps() * std::min<int64_t>(plan.most_taps(), 16);
  }};
}

}  // namespace pyacl::gpu
