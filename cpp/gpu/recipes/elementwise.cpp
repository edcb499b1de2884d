#include "gpu/recipes/elementwise.h"

namespace pyacl::gpu {
namespace {

constexpr size_t kMostRuns = 7;

// As in cl/elementwise.cl.
struct QuantEntry {
  float scale, mantissa;
  int32_t exponent, zero_point;
};

// With neighbours that lie like one axis joined.
std::vector<Run> joined_runs(const Storage& storage) {
  std::vector<Run> runs;
  for (const Run run : storage.runs) {
    if (run.count == 1) continue;
    if (runs.empty() || runs.back().step != run.count * run.step) {
      runs.push_back(run);
    } else {
      runs.back() = {runs.back().count * run.count, run.step};
    }
  }
  if (runs.size() > kMostRuns) fail<ValueError>("a view has too many axes");
  return runs.empty() ? std::vector<Run>{{1, 1}} : runs;
}

bool is_dense(const Storage& storage) {
  const std::vector<Run> runs = joined_runs(storage);
  return storage.origin == 0 && runs.size() == 1 && runs[0].step == 1;
}

// A view is gathered element by element, so narrower packs keep a warp's reads together.
int64_t lanes_for(DType from, DType to, const Storage& storage) {
  return std::min<int64_t>(kVectorBytes / std::max(size_of(from), size_of(to)), is_dense(storage) ? 16 : 4);
}

// The caller defines the operation.
Launch elementwise_launch(const Tensor& input, DType dtype, bool uses_double, std::vector<Slot> arguments,
                          int64_t group_size, Target target) {
  const int64_t lanes = lanes_for(input.dtype, dtype, target.storage);
  const int64_t repeats = is_dense(target.storage) ? 1 : size_of(input.dtype) < 4 ? 4 : 2;
  Source source = runs_source({"elementwise"}, input, target);
  define_types(source, input.dtype, dtype, uses_double, target.device);
  source.define("IN_KIND", kind_of(input.dtype));
  source.define("OUT_KIND", kind_of(dtype));
  source.define("IS_DENSE", is_dense(target.storage));
  source.define("LANES", lanes);
  source.define("REPEATS", repeats);
  const int64_t spread = repeats > 1 ? group_size : 1;
  source.define("SPREAD", spread);
  source.size("ELEMENTS", input.elements());
  source.size("INNER", input.inner);
  source.size("CHANNELS", input.size[kWidth]);
  return independent_launch(std::move(source), std::move(arguments),
                            ceil_div(input.elements(), lanes * repeats * spread) * spread, group_size);
}

void define_operation(Source& source, std::optional<Elementwise> operation, Rounding rounding,
                      bool per_channel, bool by_way_of_float) {
  source.define("CASTS", !operation);
  source.define("BY_WAY_OF_FLOAT", by_way_of_float);
  source.define("OPERATION", int(operation.value_or(Elementwise::floor)));
  source.size("ROUNDING", int(rounding));
  source.define("PER_CHANNEL", per_channel);
}

Recipe elementwise_recipe(const ElementwisePlan& plan, int64_t group_size, Target target) {
  Tensor input = plan.input;
  DType dtype = plan.output.dtype;
  const bool copies = plan.operation == Elementwise::floor && !is_float(dtype);
  if (copies && is_dense(target.storage)) input = {dtype = DType::u8, input.bytes()};
  Launch launch = elementwise_launch(input, dtype, input.dtype == DType::f64 || dtype == DType::f64,
                                     {Slot::input, Slot::output, Slot::tables}, group_size, target);
  define_operation(launch.source, copies ? std::nullopt : std::optional(plan.operation), plan.rounding,
                   plan.quants.size() > 1, false);
  Recipe recipe{recipe_name(plan.input.dtype, name_of(plan.operation),
                            {lanes_for(input.dtype, dtype, target.storage), group_size}),
                {std::move(launch)}};
  std::vector<QuantEntry> entries;
  for (const Quant quant : plan.quants) {
    QuantEntry& entry = entries.emplace_back(QuantEntry{quant.scale, 0, 0, quant.zero_point});
    entry.mantissa = std::frexp(quant.scale, &entry.exponent);
  }
  recipe.add_table(entries);
  return recipe;
}

}  // namespace

// A dense array has no sizes worth compiling in, so there all tiers share one program.
Source runs_source(std::vector<const char*> files, const Tensor& input, Target target) {
  constexpr int64_t kOverhang = 1 << 16;
  const Storage& storage = target.storage;
  const std::vector<Run> runs = joined_runs(storage);
  int64_t reach = storage.origin;
  for (const Run run : runs) reach += run.count * std::abs(run.step);
  files.insert(files.begin(), "runs");
  const bool has_own = target.tier == Tier::specialised && !is_dense(storage);
  Source source(std::move(files), has_own ? Tier::specialised : Tier::general,
                std::max(reach, input.elements() + kOverhang));
  source.define("RUNS", int64_t(runs.size()));
  source.size("ORIGIN", storage.origin);
  for (size_t i = 0; i < kMostRuns; ++i) {
    const Run run = i < runs.size() ? runs[i] : Run{};
    source.size("COUNT_" + std::to_string(i), run.count);
    source.size("STEP_" + std::to_string(i), run.step);
  }
  return source;
}

Launch cast_launch(const Tensor& input, DType dtype, bool by_way_of_float, Slot from, Slot to,
                   Target target) {
  Launch launch = elementwise_launch(input, dtype, casts_in_double(input.dtype, dtype, target.device),
                                     {from, to, Slot::none}, group_size_for(target.device), target);
  define_operation(launch.source, std::nullopt, Rounding::half_even, false, by_way_of_float);
  return launch;
}

std::vector<Candidate> candidates(const ElementwisePlan& plan, Target target) {
  if (target.tier == Tier::family) return {};
  const int64_t usual = group_size_for(target.device);
  std::vector<Candidate> found;
  for (const int64_t group_size : {usual, usual / 2, usual * 2}) {
    if (group_size < 1 || group_size > target.device.max_group_size) continue;
    found.push_back([=, &plan] { return elementwise_recipe(plan, group_size, target); });
  }
  return found;
}

}  // namespace pyacl::gpu
