#include "gpu/recipes/candidates.h"

namespace pyacl::gpu {
namespace {

// As in cl/elementwise.cl.
struct QuantEntry {
  float scale, mantissa;
  int32_t exponent, zero_point;
};

// There are no sizes worth compiling in, so all tiers share one program.
Recipe elementwise_recipe(const ElementwisePlan& plan, int64_t group_size, const DeviceInfo& device) {
  const bool copies = plan.operation == Elementwise::floor && !is_float(plan.input.dtype);
  const DType from = copies ? DType::u8 : plan.input.dtype, to = copies ? DType::u8 : plan.output.dtype;
  const int64_t elements = ceil_div(plan.input.bytes(), size_of(from));
  const int64_t lanes = kVectorBytes / std::max(size_of(from), size_of(to));
  const bool uses_double = from == DType::f64 || to == DType::f64;

  Source source({"elementwise"}, Tier::general, elements);
  define_types(source, from, to, uses_double, device);
  source.define("OPERATION", int(plan.operation));
  source.define("IN_KIND", kind_of(from));
  source.define("OUT_KIND", kind_of(to));
  source.define("LANES", lanes);
  source.size("ELEMENTS", elements);
  source.size("ROUNDING", int(plan.rounding));
  source.define("PER_CHANNEL", plan.quants.size() > 1);
  define_shapes(source, plan.input, plan.output);

  Recipe recipe{recipe_name(plan.input.dtype, name_of(plan.operation), {lanes, group_size}),
                {independent_launch(std::move(source), {Slot::input, Slot::output, Slot::tables},
                                    ceil_div(elements, lanes), group_size)}};
  std::vector<QuantEntry> entries;
  for (const Quant quant : plan.quants) {
    QuantEntry& entry = entries.emplace_back(QuantEntry{quant.scale, 0, 0, quant.zero_point});
    entry.mantissa = std::frexp(quant.scale, &entry.exponent);
  }
  recipe.add_table(entries);
  return recipe;
}

}  // namespace

std::vector<Candidate> candidates(const ElementwisePlan& plan, const DeviceInfo& device, Tier tier) {
  if (tier == Tier::family) return {};
  const int64_t usual = group_size_for(device);
  std::vector<Candidate> found;
  for (const int64_t group_size : {usual, usual / 2, usual * 2}) {
    if (group_size < 1 || group_size > device.max_group_size) continue;
    found.push_back([=, &plan, &device] { return elementwise_recipe(plan, group_size, device); });
  }
  return found;
}

}  // namespace pyacl::gpu
