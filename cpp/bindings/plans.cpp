// Making plans from the Python layer's specs, and the questions that they answer.
#include "bindings/arguments.h"
#include "bindings/cpython/lazy_plan.h"
#include "core/convert.h"
#include "plan/preprocess.h"

namespace pyacl::bindings {
namespace {

// From one name, or one for each spatial axis.
PerAxis<Border> borders_from(py::handle names) {
  if (!py::isinstance<py::str>(names)) return per_axis(names, Border::exclude, enumerator<Border>);
  const auto border = enumerator<Border>(names);
  return {border, border, border};
}

MinValid::Given min_valid_from(py::handle least) {
  if (py::isinstance<py::float_>(least)) return least.cast<double>();
  return least.cast<int64_t>();
}

AnyPlan pool_plan(const Tensor& input, py::handle given) {
  PoolSpec spec;
  spec.input = input;
  spec.mode = enumerator<PoolMode>(given.attr("mode"));
  spec.kernel = sizes_from(given.attr("kernel"));
  spec.stride = sizes_from(given.attr("stride"));
  spec.dilation = sizes_from(given.attr("dilation"));
  const py::object padding = given.attr("padding");
  if (py::isinstance<py::str>(padding)) {
    spec.padding = enumerator<Padding>(padding);
  } else {
    spec.margins = margins_from(padding);
  }
  spec.ceil_mode = given.attr("ceil_mode").cast<bool>();
  spec.bins = sizes_from(given.attr("bins"), 0);
  spec.border = borders_from(given.attr("border"));
  spec.border_value = element_from(given.attr("border_value"), input.dtype);
  spec.with_indices = given.attr("with_indices").cast<bool>();
  spec.byte_indices = given.attr("byte_indices").cast<bool>();
  spec.quant = quant_from(given.attr("quant"));
  spec.out_quant = quant_from(given.attr("out_quant"));
  spec.rounding = enumerator<Rounding>(given.attr("rounding"));
  spec.dtype = dtype_named(given.attr("dtype"));
  spec.nodata = nodata_from(given.attr("nodata"), input.dtype, *spec.dtype);
  spec.min_valid = unless_none(given.attr("min_valid"), min_valid_from);
  return AnyPlan(plan_pool(spec));
}

LazyPlan scale_plan(int rank, const Tensor& input, py::handle given) {
  ScaleSpec spec;
  spec.input = input;
  spec.rank = rank;
  spec.size = unless_none(given.attr("size"), [](py::handle size) { return sizes_from(size); });
  if (!spec.size) spec.factor = per_axis(given.attr("factor"), 1.0, number_from<double>);
  spec.method = enumerator<Method>(given.attr("method"));
  spec.antialias = unless_none(given.attr("antialias"), number_from<bool>);
  spec.sampling = unless_none(given.attr("sampling"), enumerator<Sampling>);
  spec.box = box_from(given.attr("box"));
  spec.cubic_a = unless_none(given.attr("cubic_a"), number_from<double>);
  spec.like = unless_none(given.attr("like"), enumerator<Like>);
  spec.border = unless_none(given.attr("border"), borders_from);
  spec.border_value = element_from(given.attr("border_value"), input.dtype);
  spec.quant = quant_from(given.attr("quant"));
  spec.out_quant = quant_from(given.attr("out_quant"));
  spec.dtype = dtype_named(given.attr("dtype"));
  spec.nodata = nodata_from(given.attr("nodata"), input.dtype, *spec.dtype);
  spec.min_valid = unless_none(given.attr("min_valid"), min_valid_from);
  spec.clip = unless_none(given.attr("clip"), [&](py::handle limits) {
    const auto limit = [&](int end) { return element_from(limits.cast<py::tuple>()[end], *spec.dtype); };
    return Clip(*spec.dtype, limit(0), limit(1), spec.nodata);
  });
  spec.alpha_channels = given.attr("alpha_channels").cast<int64_t>();
  return {rank, {input, scale_output(spec)}, [spec] { return AnyPlan(plan_scale(spec)); }};
}

AnyPlan pad_plan(const Tensor& input, py::handle given) {
  return AnyPlan(plan_pad(input, margins_from(given.attr("padding")),
                          enumerator<Border>(given.attr("border")),
                          element_from(given.attr("border_value"), input.dtype)));
}

AnyPlan elementwise_plan(const Tensor& input, py::handle given) {
  return AnyPlan(plan_elementwise(enumerator<Elementwise>(given.attr("operation")), input,
                                  dtype_named(given.attr("dtype")), quants_from(given.attr("quant")),
                                  enumerator<Rounding>(given.attr("rounding"))));
}

LazyPlan plan_from(int rank, const Tensor& input, py::handle spec);

AnyPlan adjoint_plan(int rank, const Tensor& gradient, py::handle given) {
  const Tensor input{dtype_named(given.attr("dtype")), gradient.outer, sizes_from(given.attr("size")),
                     gradient.inner};
  LazyPlan forward = plan_from(rank, input, given.attr("forward"));
  return forward.get()->visit([&](const auto& plan) -> AnyPlan {
    using Kind = std::decay_t<decltype(plan)>;
    if constexpr (std::is_same_v<Kind, PoolPlan>)
      if (plan.with_indices()) return AnyPlan(plan_max_backward(plan, gradient));
    if constexpr (std::is_same_v<Kind, PoolPlan> || std::is_same_v<Kind, PadPlan> ||
                  std::is_same_v<Kind, ScalePlan>)
      return AnyPlan(plan_adjoint(plan, gradient));
    fail<TypeError>("that plan has no adjoint");
  });
}

// The spec's class says which kind.
LazyPlan plan_from(int rank, const Tensor& input, py::handle spec) {
  const cpu::DefaultFloatModes modes;
  const std::string_view kind = Py_TYPE(spec.ptr())->tp_name;
  if (kind == "AdjointSpec") return {rank, adjoint_plan(rank, input, spec)};
  if (kind == "PoolSpec") return {rank, pool_plan(input, spec)};
  if (kind == "ScaleSpec") return scale_plan(rank, input, spec);
  if (kind == "PadSpec") return {rank, pad_plan(input, spec)};
  if (kind == "UnpoolSpec") return {rank, AnyPlan(plan_unpool(input, sizes_from(spec.attr("size"))))};
  if (kind == "ElementwiseSpec") return {rank, elementwise_plan(input, spec)};
  fail<TypeError>("there is no plan for a ", std::string(kind));
}

// Python counts only the spatial axes that it has.
int planned_axis(const LazyPlan& plan, int axis) {
  if (axis < 0 || axis >= plan.rank) fail<ValueError>("the plan has no spatial axis ", axis);
  return 3 - plan.rank + axis;
}

py::tuple as_pairs(const std::vector<Range>& ranges) {
  py::list pairs;
  for (const Range& range : ranges) pairs.append(py::make_tuple(range.begin, range.end));
  return pairs;
}

void bind_questions(py::module_& module) {
  py::class_<LazyPlan, std::shared_ptr<LazyPlan>>(module, "Plan", py::is_final())
      .def(py::init([](const py::tuple& tensor, py::handle spec) {
        return plan_from(int(py::len(tensor[2])), tensor_from(tensor), spec);
      }))
      .def_property_readonly("index_dtype",
                             [](const LazyPlan& plan) { return numpy_name(plan.outline.index_dtype); })
      .def_property_readonly("output_dtype",
                             [](const LazyPlan& plan) { return numpy_name(plan.outline.output.dtype); })
      .def_property_readonly("index_use",
                             [](const LazyPlan& plan) { return name_of(plan.outline.index_use); })
      .def_property_readonly("table_bytes", &LazyPlan::table_bytes)
      .def("margins",
           [](LazyPlan& plan, int axis) {
             const Margins margins = plan.get()->margins(planned_axis(plan, axis));
             return std::pair(margins.before, margins.after);
           })
      .def("sources",
           [](LazyPlan& plan, int axis, py::handle range) {
             return as_pairs(plan.get()->sources(planned_axis(plan, axis), pair_from<Range, int64_t>(range)));
           })
      .def("first_output_at",
           [](LazyPlan& plan, int axis, int64_t position) {
             return plan.get()->first_output_at(planned_axis(plan, axis), position);
           })
      .def("positions",
           [](LazyPlan& plan, int axis) {
             const Positions found = plan.get()->positions(planned_axis(plan, axis));
             const auto* const centres = reinterpret_cast<const char*>(found.centres.data());
             return py::make_tuple(py::bytes(centres, found.centres.size() * sizeof(double)), found.step,
                                   found.tile, found.taps);
           })
      .def("transposed",
           [](LazyPlan& plan, py::handle order) {
             PerAxis<int> axes{kDepth, kHeight, kWidth};
             for (int i = 0; i < plan.rank; ++i)
               axes[planned_axis(plan, i)] = planned_axis(plan, order[py::int_(i)].cast<int>());
             return LazyPlan(plan.rank, plan.get()->transposed(axes));
           })
      .def_property_readonly("is_elementwise",
                             [](LazyPlan& plan) {
                               return plan.get()->visit([](const auto& kind) {
                                 return std::is_same_v<decltype(kind), const ElementwisePlan&>;
                               });
                             })
      .def("part", [](LazyPlan& plan, int64_t outer, py::handle ranges, int64_t inner) {
        const cpu::DefaultFloatModes modes;
        return LazyPlan(
            plan.rank,
            plan.get()->part({outer, per_axis(ranges, Range{0, 1}, pair_from<Range, int64_t>), inner}));
      });
}

template <class Enum>
py::tuple names() {
  return py::cast(names_of<Enum>());
}

}  // namespace

void bind_plans(py::module_& module) {
  bind_questions(module);
  module.def("float32_quotient", [](double dividend, double divisor) {
    const cpu::DefaultFloatModes modes;
    const volatile double a = dividend, b = divisor;  // so that the arithmetic stays within those modes
    const volatile double quotient = float(a) / float(b);
    return quotient;
  });
  module.def("rounded", [](double value, py::handle name) {
    const cpu::DefaultFloatModes modes;
    const DType dtype = dtype_named(name);
    return converted(value, dtype).as_double(dtype);
  });
  module.attr("BORDERS") = names<Border>();
  module.attr("FITS") = names<Fit>();
  module.attr("FIT_LIBRARIES") = names<FitLike>();
  module.attr("MATRICES") = names<Matrix>();
  module.attr("LIBRARIES") = names<Like>();
  module.attr("METHODS") = names<Method>();
  module.attr("MODES") = names<PoolMode>();
  module.attr("PADDINGS") = names<Padding>();
  module.attr("ROUNDINGS") = names<Rounding>();
  module.attr("SAMPLINGS") = names<Sampling>();
}

}  // namespace pyacl::bindings
