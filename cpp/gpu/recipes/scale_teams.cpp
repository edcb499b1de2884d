// One pass to few outputs of very many taps, through cl/scale_teams.cl.
#include "gpu/recipes/scale.h"

namespace pyacl::gpu {
namespace {

constexpr int64_t kFewestTaps = 512, kFewestMembers = 32, kJoinedParts = 32;
constexpr int64_t kMostPartReals = 9;

class TeamBuilder {
 public:
  TeamBuilder(Recipe& recipe, const ScalePasses& passes, Target target)
      : recipe_(recipe),
        passes_(passes),
        target_(target),
        axis_(passes.order[2]),
        pass_(passes.add_pass(recipe, axis_)) {}

  // Adds up the products of every output, from `from` to `to`; or with no slots, the weights. Returns the
  // slot of the last Parts.
  Slot add_sums(Slot from, Slot to, Slot totals) {
    const bool adds_weights = from == Slot::none;
    // A member has too few taps for its sum to drift.
    int64_t members = round_up(ceil_div(pass_.width, Sums::kMostPlainTaps), kFewestMembers);
    Slot parts = add_parts(adds_weights, members);
    add_launch(adds_weights, 0, members, {from, parts, Slot::tables, totals});
    while (members > 1) {
      const int64_t joined = ceil_div(members, kJoinedParts);
      const Slot next = joined > 1 || adds_weights ? add_parts(adds_weights, joined) : Slot::none;
      add_launch(adds_weights, members, joined, {parts, next, to});
      members = joined, parts = next;
    }
    return parts;
  }

 private:
  // All elements of one output have the same weights.
  Tensor sums_of(bool adds_weights) const {
    Tensor sums = passes_.plan.output;
    if (adds_weights) sums.outer = sums.inner = 1, sums.size = {1, 1, 1}, sums.size[axis_] = outputs();
    return sums;
  }

  int64_t outputs() const { return passes_.plan.output.size[axis_]; }

  Slot add_parts(bool adds_weights, int64_t members) {
    const int64_t bytes = adds_weights ? 8 : kMostPartReals * (passes_.sums.uses_double ? 8 : 4);
    return recipe_.add_scratch(sums_of(adds_weights).elements() * members * bytes);
  }

  // It joins so many `parts` of each sum, or with none, reads the taps.
  void add_launch(bool adds_weights, int64_t parts, int64_t members, std::vector<Slot> arguments) {
    const Tensor &input = passes_.plan.input, &output = passes_.plan.output, sums = sums_of(adds_weights);
    const Strides strides = target_.storage.of_input(input);
    Source source = passes_.source({"scale_sums", "scale_teams"}, parts ? Tier::general : target_.tier,
                                   std::max(strides.reach(input), sums.elements() * (parts + members)));
    define_shapes(source, input, output);
    define_strides(source, "IN", strides);
    define_strides(source, "OUT", target_.storage.of_output(output));
    passes_.define_pass(source, 2, pass_, false);
    int64_t columns = sums.inner;
    for (int later = axis_ + 1; later <= kWidth; ++later) columns *= sums.size[later];
    source.define("JOINS", parts > 0);
    source.define("ADDS_WEIGHTS", adds_weights);
    source.define("MOST_VALUES", 1);
    source.define("TAPS_AT_ONCE", passes_.follows_rule() ? 4 : 8);
    source.setting("AXIS", axis_);
    source.size("OUTPUTS", outputs());
    source.size("COLUMNS", columns);
    source.size("PARTS", parts);
    source.size("MEMBERS", members);
    recipe_.launches.push_back(independent_launch(std::move(source), std::move(arguments),
                                                  sums.elements() * members, group_size_for(target_.device)));
    recipe_.launches.back().item_steps = ceil_div(parts ? parts : pass_.width, members);
  }

  Recipe& recipe_;
  const ScalePasses& passes_;
  const Target target_;
  const int axis_;
  const PassFields pass_;
};

}  // namespace

std::optional<Stage> team_stage(ScalePasses passes, Target target) {
  const ScalePlan& plan = passes.plan;
  if (plan.passes.size() != 1 || passes.widths[passes.order[2]] < kFewestTaps ||
      plan.output.elements() >= kItemsPerUnit * target.device.compute_units ||
      (passes.follows_rule() && carries_rounding(plan)))
    return std::nullopt;
  passes.in_teams = true;
  return [=](Recipe& recipe, Slot from, Slot to) {
    recipe.name = recipe_name(passes.plan.input.dtype, "scale_teams");
    TeamBuilder builder(recipe, passes, target);
    builder.add_sums(
        from, to, passes.follows_rule() ? builder.add_sums(Slot::none, Slot::none, Slot::none) : Slot::none);
  };
}

}  // namespace pyacl::gpu
