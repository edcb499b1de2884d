// What Dask asks of a pooling plan when its windows span many chunks, and each is reduced alone.
#include "bindings/arguments.h"
#include "bindings/cpython/gil.h"
#include "bindings/cpython/lazy_plan.h"
#include "bindings/cpython/ndarray.h"
#include "cpu/pool/selection/tally.h"
#include "cpu/scalar/pool_reducers.h"

namespace pyacl::bindings {
namespace {

// (start, stop) of each output's taps inside the input, on an axis without dilation.
py::tuple windows_of(LazyPlan& plan, size_t index) {
  const WindowAxis& axis = plan.get()->as<PoolPlan>().axes.at(3 - plan.rank + index);
  py::list pairs;
  for (int64_t output = 0; output < axis.outputs; ++output) {
    const Window window = axis.inside(output);
    pairs.append(py::make_tuple(window.start, window.start + window.count));
  }
  return pairs;
}

// The part that pools one run on each axis: (outputs, taps, is_cut). A cut run is one window, and keeps only
// those taps. Indices still count within the whole input.
LazyPlan pool_share(LazyPlan& lazy, int64_t outer, const py::tuple& runs, int64_t inner) {
  const auto field = [&](int index) {
    return per_axis(runs, Range{0, 1},
                    [=](py::handle run) { return pair_from<Range, int64_t>(run[py::int_(index)]); });
  };
  Part<PoolPlan> part = lazy.get()->as<PoolPlan>().part({outer, field(0), inner});
  const PerAxis<Range> taps = field(1);
  const auto are_cut = per_axis(runs, false, [](py::handle run) { return run[py::int_(2)].cast<bool>(); });
  for (const int axis : {kDepth, kHeight, kWidth}) {
    if (!are_cut[axis]) continue;
    if (part.plan.output.size[axis] != 1 || taps[axis].size() < 1)
      fail<ValueError>("a cut run must be one window");
    WindowAxis& window = part.plan.axes[axis] = WindowAxis{};
    part.plan.input.size[axis] = window.size = window.kernel = window.stride = taps[axis].size();
    part.plan.index_origin += (taps[axis].begin - part.sources[axis][0].begin) * part.plan.index_steps[axis];
  }
  return {lazy.rank, AnyPlan(part.plan)};
}

// The result of a sum, an avg or an l2 of `count` taps. `total` points to what pool_results describes.
Element result_of(const PoolPlan& plan, const std::byte* total, int64_t count) {
  if (count == 0 && plan.nodata) return plan.nodata->output;
  if (count <= 0) fail<ValueError>("a mean needs at least one tap");
  return with_type(plan.input.dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    const double real = *reinterpret_cast<const double*>(total);
    if constexpr (std::is_integral_v<T>) {
      if (plan.squares) return cpu::scalar::RealMean<T>{plan, {real}}.result(count);
      const auto* const digits = reinterpret_cast<const int64_t*>(total);
      constexpr __int128 kBase = int64_t{1} << 32;
      using Mean = cpu::scalar::IntegerMean<T>;
      return Mean{plan, typename Mean::Sum((digits[2] * kBase + digits[1]) * kBase + digits[0])}.result(
          count);
    }
    return plan.stored(real);
  });
}

// Fills `results` from dense arrays. A total of integers is their sum, as three digits of base 2^32 from the
// lowest, or for l2 the float64 sum of their centred squares. That of floats is the unrounded result.
void pool_results(LazyPlan& lazy, py::handle totals, py::handle counts, py::handle results) {
  const cpu::DefaultFloatModes modes;
  const PoolPlan& plan = lazy.get()->as<PoolPlan>();
  const Array sums = array_of(totals.ptr()), taps = array_of(counts.ptr()),
              target = array_of(results.ptr(), Access::write);
  const int64_t size = size_of(plan.output.dtype), count = target.bytes() / size,
                step = is_float(plan.input.dtype) || plan.squares ? 8 : 24;
  if (count == 0) return;
  if (!has_plain_rows(sums, {}) || !has_plain_rows(taps, {}) || !has_plain_rows(target, {}) ||
      sums.bytes() != count * step || taps.bytes() != count * 8)
    fail<ValueError>("the totals do not fit the results");
  for (int64_t i = 0; i < count; ++i) {
    const Element result =
        result_of(plan, sums.data + i * step, reinterpret_cast<const int64_t*>(taps.data)[i]);
    std::memcpy(target.data + i * size, &result.bits, size);
  }
}

// How often each label occurs. `labels` is dense, native and of an integer dtype.
py::dict tally(py::handle labels, bool is_signed) {
  const Array array = array_of(labels.ptr());
  if (!has_plain_rows(array, {}) || 8 % array.item_size != 0) fail<ValueError>("a tally needs a dense array");
  cpu::pool::Tally tally;
  without_gil([&] { tally.add(array.data, array.item_size, array.bytes() / array.item_size, 1); });
  const int spare = 64 - 8 * array.item_size;
  py::dict counts;
  tally.drain([&](cpu::pool::Tally::Entry entry) {
    counts[is_signed ? py::int_(int64_t(entry.label << spare) >> spare) : py::int_(entry.label)] =
        entry.count;
  });
  return counts;
}

}  // namespace

void bind_pool_shares(py::module_& module) {
  module.def("index_step", [](LazyPlan& plan, int axis) {
    return plan.get()->as<PoolPlan>().index_steps.at(3 - plan.rank + axis);
  });
  module.def("pool_windows", &windows_of);
  module.def("pool_share", &pool_share);
  module.def("tally", &tally);
  module.def("pool_results", &pool_results);
}

}  // namespace pyacl::bindings
