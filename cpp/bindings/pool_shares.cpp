// What Dask asks of a pooling plan when its windows span many chunks, and each is reduced alone.
#include "bindings/arguments.h"
#include "bindings/cpython/gil.h"
#include "bindings/cpython/lazy_plan.h"
#include "bindings/cpython/ndarray.h"
#include "cpu/geometry/pool/tally.h"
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

// The bits of the result for integers, from the sum of a window's taps or of their centred squares.
uint64_t integer_mean(LazyPlan& lazy, int64_t sum_high, uint64_t sum_low, int64_t count) {
  const cpu::DefaultFloatModes modes;
  const PoolPlan& plan = lazy.get()->as<PoolPlan>();
  if (count == 0 && plan.nodata) return plan.nodata->output.bits;
  const __int128 sum = __int128(sum_high) * (__int128(1) << 64) + sum_low;
  return with_type(plan.input.dtype, [&](auto tag) -> uint64_t {
    using T = typename decltype(tag)::type;
    if constexpr (std::is_integral_v<T>) {
      if (count > 0 && plan.squares) return cpu::scalar::RealMean<T>{plan, {double(sum)}}.result(count).bits;
      using Mean = cpu::scalar::IntegerMean<T>;
      if (count > 0) return Mean{plan, typename Mean::Sum(sum)}.result(count).bits;
    }
    fail<ValueError>("an integer mean needs an integer dtype and at least one tap");
  });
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
  module.def("tally", &tally);
  module.def("integer_mean", &integer_mean);
}

}  // namespace pyacl::bindings
