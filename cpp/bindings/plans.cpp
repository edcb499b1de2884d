// Making plans, and cutting them into parts. Axes cross to Python as (depth, height, width).
#include "bindings/arguments.h"
#include "cpu/scalar/pool_reducers.h"
#include "plan/elementwise.h"
#include "plan/pad.h"
#include "plan/unpool.h"

namespace pyacl::bindings {
namespace {

template <class PlanType>
using PlanClass = py::class_<PlanType, Plan, std::shared_ptr<PlanType>>;

py::tuple as_tuple(const PerAxis<int64_t>& size) { return py::make_tuple(size[0], size[1], size[2]); }

template <class PlanType>
py::tuple margins_of(const PlanType& plan) {
  py::list pairs;
  for (const Margins& margins : plan.margins()) pairs.append(py::make_tuple(margins.before, margins.after));
  return pairs;
}

py::tuple as_tuples(const PerAxis<std::vector<Range>>& sources) {
  py::list axes;
  for (const std::vector<Range>& ranges : sources) {
    py::list pairs;
    for (const Range& range : ranges) pairs.append(py::make_tuple(range.begin, range.end));
    axes.append(py::tuple(pairs));
  }
  return axes;
}

Region region_from(int64_t outer, py::handle ranges, int64_t inner) {
  const auto range_from = [](py::handle pair) {
    const auto [begin, end] = pair.cast<std::pair<int64_t, int64_t>>();
    return Range{begin, end};
  };
  return {outer, per_axis(ranges, Range{0, 1}, range_from), inner};
}

template <class PlanType>
py::tuple part_of(const PlanType& plan, int64_t outer, py::handle ranges, int64_t inner) {
  Part<PlanType> part = plan.part(region_from(outer, ranges, inner));
  return py::make_tuple(std::move(part.plan), as_tuples(part.sources));
}

// (start, stop) of each output's taps inside the input, on an axis without dilation.
py::tuple windows_of(const PoolPlan& plan, size_t index) {
  const WindowAxis& axis = plan.axes.at(index);
  py::list pairs;
  for (int64_t output = 0; output < axis.outputs; ++output) {
    const Window window = axis.inside(output);
    pairs.append(py::make_tuple(window.start, window.start + window.count));
  }
  return pairs;
}

// The stored result of integer avg or l2, from the sum of a window's taps or of their centred squares.
py::object integer_mean(const PoolPlan& plan, int64_t sum_high, uint64_t sum_low, int64_t count) {
  const __int128 sum = __int128(sum_high) * (__int128(1) << 64) + sum_low;
  return with_type(plan.input.dtype, [&](auto tag) -> py::object {
    using T = typename decltype(tag)::type;
    if constexpr (std::is_integral_v<T>) {
      if (count > 0 && plan.squares)
        return py::int_(cpu::scalar::RealMean<T>{plan, double(sum)}.result(count));
      using Mean = cpu::scalar::IntegerMean<T>;
      if (count > 0) return py::int_(Mean{plan, typename Mean::Sum(sum)}.result(count));
    }
    fail<ValueError>("an integer mean needs an integer dtype and at least one tap");
  });
}

}  // namespace

void bind_plans(py::module_& module) {
  py::class_<Plan, std::shared_ptr<Plan>>(module, "Plan")
      .def_property_readonly("output_size", [](const Plan& plan) { return as_tuple(plan.output.size); })
      .def_property_readonly("table_bytes", [](const Plan&) { return 0; });
  PlanClass<PoolPlan>(module, "PoolPlan")
      .def("margins", &margins_of<PoolPlan>)
      .def("part", &part_of<PoolPlan>)
      .def("windows", &windows_of)
      .def("integer_mean", &integer_mean);
  PlanClass<ScalePlan>(module, "ScalePlan")
      .def_property_readonly("table_bytes", &ScalePlan::table_bytes)
      .def("margins", &margins_of<ScalePlan>)
      .def("part", &part_of<ScalePlan>);
  PlanClass<PadPlan>(module, "PadPlan").def("part", &part_of<PadPlan>);
  PlanClass<UnpoolPlan>(module, "UnpoolPlan");
  PlanClass<ElementwisePlan>(module, "ElementwisePlan");

  module.def("plan_pool", [](py::handle input, py::handle spec) {
    return plan_pool(pool_spec_from(tensor_from(input), spec));
  });
  module.def("scale_output", [](py::handle input, py::handle spec) {
    return as_tuple(scale_output(scale_spec_from(tensor_from(input), spec)).size);
  });
  module.def("plan_scale", [](py::handle input, py::handle spec) {
    return plan_scale(scale_spec_from(tensor_from(input), spec));
  });
  module.def("plan_pad", [](py::handle input, py::handle margins, py::handle border, py::handle value) {
    const Tensor tensor = tensor_from(input);
    return plan_pad(tensor, margins_from(margins), enumerator<Border>(border),
                    element_from(value, tensor.dtype));
  });
  module.def("plan_unpool", [](py::handle input, py::handle size) {
    return plan_unpool(tensor_from(input), sizes_from(size));
  });
  module.def("plan_floor", [](py::handle input) { return plan_floor(tensor_from(input)); });
  module.def("plan_quantize", [](py::handle input, py::handle quant, py::handle dtype, py::handle rounding) {
    return plan_quantize(tensor_from(input), quant_from(quant), dtype_named(dtype),
                         enumerator<Rounding>(rounding));
  });
  module.def("plan_dequantize", [](py::handle input, py::handle quant, py::handle dtype) {
    return plan_dequantize(tensor_from(input), quant_from(quant), dtype_named(dtype));
  });
}

}  // namespace pyacl::bindings
