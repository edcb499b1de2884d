// A libFuzzer target. Any arguments must be planned or refused. If the job is small, every instruction
// set must agree with the scalar kernel, and a part, a transposition or a view with the whole.
#include <cstdio>
#include <cstdlib>

#include "arguments.h"
#include "array.h"
#include "cpu/preprocess/preprocess.h"
#include "cpu/runtime/isa.h"
#include "cpu/select.h"
#include "cpu/wrappers/blocks.h"
#include "views.h"

namespace pyacl::fuzz {
namespace {

constexpr double kMostElements = 40'000, kMostTaps = 500'000;

struct Result {
  Array values, indices;
  std::string kernel;
};

double elements(const Tensor& t) {
  return double(t.outer) * double(t.inner) * double(t.size[0]) * double(t.size[1]) * double(t.size[2]);
}

bool is_small(const Tensor& input, const Tensor& output) {
  return elements(input) <= kMostElements && elements(output) <= kMostElements;
}

// Runs the units in two groups, the later one first, as threads might.
template <class PlanType>
Result run(const PlanType& plan, const Array& input, Arguments& arguments) {
  Tensor index_tensor = plan.output;
  index_tensor.dtype = plan.index_dtype;
  const auto kernel = cpu::configure(plan);
  Result result{Array(plan.output), Array(index_tensor), kernel->name};
  const Buffers buffers{input.view(), result.values.view(), result.indices.view()};
  const int64_t cut = arguments.between(0, kernel->units - 1);
  kernel->run(buffers, {cut, kernel->units});
  if (cut > 0) kernel->run(buffers, {0, cut});
  return result;
}

void require_alike(const Result& got, const Result& want, Slack slack, const char* what) {
  for (const auto member : {&Result::values, &Result::indices}) {
    const Array &a = got.*member, &b = want.*member;
    const int64_t at = first_difference(a, b, member == &Result::indices ? kExact : slack);
    if (at < 0) continue;
    std::fprintf(stderr, "%s: %s gives %.17g at %lld, and %s gives %.17g\n", what, got.kernel.c_str(),
                 a.at(at).as_double(a.tensor.dtype), static_cast<long long>(at), want.kernel.c_str(),
                 b.at(at).as_double(b.tensor.dtype));
    std::abort();
  }
}

// Runs the plan as Python does, on copies of the arrays that lie in memory in some other way.
Result run_on_views(const AnyPlan& plan, const Array& input, const Array* read_indices,
                    Arguments& arguments) {
  const Plan& outline = plan.outline();
  Result result{Array(outline.output), Array(outline.indices()), "views"};
  const Scrambled x(input, arguments), y(result.values, arguments);
  const Scrambled indices(read_indices ? *read_indices : result.indices, arguments);
  const cpu::Arrays arrays{x.array, y.array,
                           outline.index_use == IndexUse::none ? cpu::Array{} : indices.array};
  const cpu::AxisOrder spatial =
      plan.has_local_taps() || read_indices ? cpu::AxisOrder{1, 2, 3} : cpu::AxisOrder{};
  const cpu::Arrangement arrangement(plan, spatial, x.array.memory_order(), arrays);
  cpu::Blocks(std::make_shared<AnyPlan>(plan), spatial, arrangement, arrays).run(arrays);
  y.copy_to(result.values);
  if (!read_indices) indices.copy_to(result.indices);
  return result;
}

template <class PlanType>
void check(const PlanType& plan, Slack slack, Arguments& arguments) {
  if (!is_small(plan.input, plan.output)) return;
  // Floats that are made of integers are as large as those.
  if (is_float(plan.output.dtype) && !is_float(plan.input.dtype))
    slack *= std::ldexp(1 / kLargestFloat, 8 * size_of(plan.input.dtype));
  Array input = random_array(plan.input, uint32_t(arguments.between(0, 255)));
  // Where wide integers cancel, float64's rounding errors show in a narrower one.
  const bool narrows = !is_float(plan.input.dtype) && !is_float(plan.output.dtype) &&
                       size_of(plan.output.dtype) < size_of(plan.input.dtype);
  if (slack != kExact && narrows) keep_top_bits(input, 16);
  // Two results that avoid the marker may lie on either side of it.
  if constexpr (std::is_same_v<PlanType, PoolPlan> || std::is_same_v<PlanType, ScalePlan>)
    if (plan.nodata && !is_float(plan.output.dtype)) slack *= 2;
  cpu::force_isa("scalar");
  const Result whole = run(plan, input, arguments);
  for (const cpu::Isa isa : cpu::supported_isas()) {
    if (isa == cpu::Isa::scalar) continue;
    cpu::force_isa(name_of(isa));
    require_alike(run(plan, input, arguments), whole, slack, "whole");
  }
  require_alike(run_on_views(AnyPlan(plan), input, nullptr, arguments), whole, slack, "views");
  if constexpr (!std::is_same_v<PlanType, ElementwisePlan>) {
    const Region region = arguments.region(plan.output);
    const PerAxis<std::vector<Range>> box{{{region.ranges[0]}, {region.ranges[1]}, {region.ranges[2]}}};
    const auto part = plan.part(region);
    require_alike(run(part.plan, gather(input, part.sources), arguments),
                  {gather(whole.values, box), gather(whole.indices, box), whole.kernel}, slack, "part");

    PerAxis<int> order{kDepth, kHeight, kWidth};
    for (int64_t turns = arguments.between(1, 5); turns > 0; --turns)
      std::next_permutation(order.begin(), order.end());
    require_alike(run(plan.transposed(order), transposed(input, order), arguments),
                  {transposed(whole.values, order), transposed(whole.indices, order), whole.kernel}, slack,
                  "transposed");
  }
}

// Sums of many terms differ in their last bits, so this only runs each instruction set and the views.
template <class PlanType>
void check_adjoint(const PlanType& plan, Arguments& arguments) {
  if (!is_small(plan.input, plan.output) || !arguments.one_in(3)) return;
  const auto adjoint = unless_refused([&] { return plan_adjoint(plan, plan.output); });
  if (!adjoint || adjoint->table_bytes() > 4 * kMostTaps) return;
  const Array gradient = random_array(adjoint->input, 0);
  for (const cpu::Isa isa : cpu::supported_isas()) {
    cpu::force_isa(name_of(isa));
    run(*adjoint, gradient, arguments);
  }
  run_on_views(AnyPlan(*adjoint), gradient, nullptr, arguments);
}

// Marks must send a gradient where indices do.
void check_max_backward(PoolSpec spec, Arguments& arguments) {
  const Array input = random_array(spec.input, uint32_t(arguments.between(0, 255)));
  std::optional<Result> want;
  for (const cpu::Isa isa : cpu::supported_isas()) {
    cpu::force_isa(name_of(isa));
    spec.byte_indices = want.has_value();
    const PoolPlan pool = plan_pool(spec);
    const Result pooled = run(pool, input, arguments);
    const Array gradient = random_array(pool.output, 0);
    Result got =
        run_on_views(AnyPlan(plan_max_backward(pool, pool.output)), gradient, &pooled.indices, arguments);
    got.indices = Array(Tensor{});
    want ? require_alike(got, *want, kExact, "max backward") : void(want = std::move(got));
  }
}

void fuzz_pool(int rank, Arguments& arguments) {
  const PoolSpec spec = arguments.pool(rank);
  const auto plan = unless_refused([&] { return plan_pool(spec); });
  if (!plan) return;
  double taps = elements(plan->output);
  for (const WindowAxis& axis : plan->axes) taps *= double(axis.most_reads());
  if (taps > kMostTaps) return;
  const bool spreads = plan->statistic == Statistic::spread,
             converts = plan->output.dtype != plan->input.dtype;
  const bool averages =
      plan->statistic == Statistic::mean || (plan->statistic == Statistic::median && converts);
  const bool sums_inexactly = plan->squares || spreads || (averages && is_float(plan->input.dtype));
  const double largest =
      is_float(plan->input.dtype) ? kLargestFloat : std::ldexp(1, 8 * size_of(plan->input.dtype));
  const Slack slack = plan->adds                ? double(plan->window_taps())
                      : spreads && !plan->roots ? 2 * largest
                                                : kOneTolerance;
  check(*plan, sums_inexactly || plan->requant.changes_values() ? slack : kExact, arguments);
  check_adjoint(*plan, arguments);
  if (plan->with_indices() && is_float(spec.input.dtype) && is_small(plan->input, plan->output))
    check_max_backward(spec, arguments);
}

void fuzz_scale(int rank, Arguments& arguments) {
  const ScaleSpec spec = arguments.scale(rank);
  const auto output = unless_refused([&] { return scale_output(spec); });
  if (!output || !is_small(spec.input, *output)) return;
  if (const auto plan = unless_refused([&] { return plan_scale(spec); })) {
    const bool copies = plan->arithmetic == Arithmetic::votes ||
                        (plan->arithmetic == Arithmetic::nearest && !plan->requant.changes_values());
    check(*plan, copies ? kExact : kOneTolerance, arguments);
    check_adjoint(*plan, arguments);
  }
}

void fuzz_pad(int rank, Arguments& arguments) {
  if (const auto plan = unless_refused([&] { return arguments.planned_pad(rank); })) {
    check(*plan, kExact, arguments);
    check_adjoint(*plan, arguments);
  }
}

void fuzz_elementwise(Arguments& arguments) {
  const int64_t channels = arguments.one_in(2) ? 1 : arguments.between(2, 100);
  const Tensor input{arguments.up_to(DType::f64),
                     arguments.between(1, 3),
                     {1, 1, channels},
                     arguments.between(1, arguments.one_in(2) ? 3 : 600 / channels)};
  const DType dtype = arguments.up_to(DType::f64);
  const Rounding rounding = arguments.up_to(Rounding::half_up);
  const Elementwise operation = arguments.up_to(Elementwise::dequantize);
  std::vector<Quant> quants(operation == Elementwise::floor ? 1 : channels);
  for (Quant& quant : quants)
    quant = arguments.quant(operation == Elementwise::quantize ? dtype : input.dtype);
  const auto plan =
      unless_refused([&] { return plan_elementwise(operation, input, dtype, quants, rounding); });
  if (plan) check(*plan, kExact, arguments);
}

void fuzz_unpool(int rank, Arguments& arguments) {
  const auto plan =
      unless_refused([&] { return plan_unpool(arguments.tensor(rank), arguments.extents(rank, 200)); });
  if (!plan || !is_small(plan->input, plan->output)) return;
  const Array input = random_array(plan->input, 1);
  Array indices(plan->indices());
  Result want{Array(plan->output), Array(plan->indices()), "the definition"};
  std::fill(want.values.bytes.begin(), want.values.bytes.end(), std::byte{0});
  std::minstd_rand random(uint32_t(arguments.between(1, 255)));
  const int64_t inner = plan->input.inner, per_image = plan->input.elements() / plan->input.outer;
  for (int64_t i = 0; i < plan->input.elements(); ++i) {
    const int64_t index = int64_t(random()) % plan->positions();
    indices.set(i, Element::of(index));
    want.values.set((i / per_image * plan->positions() + index) * inner + i % inner, input.at(i));
  }
  require_alike(run_on_views(AnyPlan(*plan), input, &indices, arguments), want, kExact, "unpool");
}

void fuzz_preprocess(Arguments& arguments) {
  const PreprocessSpec spec = arguments.preprocess();
  Tensor image{spec.input_dtype, 1, arguments.extents(2, 200), spec.channels};
  if (arguments.one_in(2)) std::swap(image.outer, image.inner);
  const auto plan = unless_refused([&] { return check_tensor(image, "image"), plan_preprocess(spec); });
  if (!plan || !is_small(image, plan->output)) return;
  const Array input = random_array(image, 1);
  const View view = input.view();
  const int size = size_of(image.dtype);
  const cpu::Array stored{view.data,
                          size,
                          false,
                          {image.size[kHeight], image.size[kWidth], spec.channels},
                          {view.row_stride, image.inner * size, image.outer > 1 ? view.outer_stride : size}};
  const bool has_alpha = image.dtype == DType::u8 && spec.channels > 1 && arguments.one_in(4);
  const auto picture =
      cpu::Image::of_pixels(*plan, stored, Orientation::of_exif(int(arguments.between(1, 8))), has_alpha);
  ImageBox box;
  if (arguments.one_in(2)) box.emplace();
  for (int axis = kHeight; box && axis <= kWidth; ++axis) {
    const auto start = double(arguments.between(-50, 150));
    (*box)[axis] = {start, start + double(arguments.between(1, 600)) / 4};
  }
  const auto image_plan =
      unless_refused([&] { return plan_image(*plan, picture.form.upright, box, has_alpha); });
  if (!image_plan) return;
  std::optional<Result> scalar;
  for (const cpu::Isa isa : cpu::supported_isas()) {
    cpu::force_isa(name_of(isa));
    const cpu::ImageKernel kernel(*plan, picture.form, *image_plan);
    const Result result{Array(plan->output), Array({}), name_of(isa)};
    cpu::run({{&kernel, &picture, result.values.view(), {0, kernel.units}}});
    if (!scalar) scalar = result;
    // Only 8-bit pixels have the same bits when they reach the normalisation.
    if (size_of(image.dtype) == 1) require_alike(result, *scalar, kExact, "preprocess");
  }
}

}  // namespace
}  // namespace pyacl::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace pyacl::fuzz;
  Arguments arguments(data, size, Arguments::Sizes::small);
  const int64_t choice = arguments.between(0, 17);
  const int rank = arguments.one_in(4) ? 3 : arguments.one_in(8) ? 1 : 2;
  if (choice < 7) {
    fuzz_pool(rank, arguments);
  } else if (choice < 14) {
    fuzz_scale(rank, arguments);
  } else if (choice < 15) {
    fuzz_pad(rank, arguments);
  } else if (choice < 16) {
    fuzz_elementwise(arguments);
  } else if (choice < 17) {
    fuzz_unpool(rank, arguments);
  } else {
    fuzz_preprocess(arguments);
  }
  return 0;
}
