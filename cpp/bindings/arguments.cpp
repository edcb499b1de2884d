#include "bindings/arguments.h"

namespace pyacl::bindings {
namespace {

template <class Pair, class Number>
Pair pair_from(py::handle pair) {
  const auto [first, second] = pair.cast<std::pair<Number, Number>>();
  return {first, second};
}

template <class T>
T number_from(py::handle number) {
  return number.cast<T>();
}

}  // namespace

DType dtype_named(py::handle name) {
  const auto text = name.cast<std::string_view>();
  for (int index = 0; index <= int(DType::f64); ++index) {
    if (text == numpy_name(DType(index))) return DType(index);
  }
  fail<TypeError>("unknown dtype '", std::string(text), "'");
}

std::optional<PerAxis<Interval>> box_from(py::handle box) {
  if (box.is_none()) return std::nullopt;
  return per_axis(box, Interval{0, 1}, pair_from<Interval, double>);
}

Tensor tensor_from(py::handle tensor) {
  const auto fields = tensor.cast<py::tuple>();
  return {dtype_named(fields[0]), fields[1].cast<int64_t>(), sizes_from(fields[2]),
          fields[3].cast<int64_t>()};
}

Quant quant_from(py::handle quant) {
  if (quant.is_none()) return {};
  return {quant.attr("scale").cast<float>(), quant.attr("zero_point").cast<int32_t>()};
}

Element element_from(py::handle value, DType dtype) {
  // An integer's bytes are the low bytes of its 64-bit two's complement.
  if (!is_float(dtype)) {
    const uint64_t bits = PyLong_AsUnsignedLongLongMask(value.ptr());
    return with_bits(dtype, [bits](auto tag) { return Element::of(typename decltype(tag)::type(bits)); });
  }
  const double real = value.cast<double>();
  switch (dtype) {
    case DType::f16: return Element::of(Half(float(real)));
    case DType::bf16: return Element::of(BFloat16(float(real)));
    case DType::f32: return Element::of(float(real));
    default: return Element::of(real);
  }
}

PerAxis<int64_t> sizes_from(py::handle sizes, int64_t depth) {
  return per_axis(sizes, depth, number_from<int64_t>);
}

PerAxis<Margins> margins_from(py::handle pairs) {
  return per_axis(pairs, Margins{}, pair_from<Margins, int64_t>);
}

PoolSpec pool_spec_from(const Tensor& input, py::handle spec) {
  PoolSpec result;
  result.input = input;
  result.mode = enumerator<PoolMode>(spec.attr("mode"));
  result.kernel = sizes_from(spec.attr("kernel"));
  result.stride = sizes_from(spec.attr("stride"));
  result.dilation = sizes_from(spec.attr("dilation"));
  const py::object padding = spec.attr("padding");
  if (py::isinstance<py::str>(padding)) {
    result.padding = enumerator<Padding>(padding);
  } else {
    result.margins = margins_from(padding);
  }
  result.ceil_mode = spec.attr("ceil_mode").cast<bool>();
  result.bins = sizes_from(spec.attr("bins"), 0);
  result.border = enumerator<Border>(spec.attr("border"));
  result.border_value = element_from(spec.attr("border_value"), input.dtype);
  result.with_indices = spec.attr("with_indices").cast<bool>();
  result.quant = quant_from(spec.attr("quant"));
  result.out_quant = quant_from(spec.attr("out_quant"));
  result.rounding = enumerator<Rounding>(spec.attr("rounding"));
  return result;
}

ScaleSpec scale_spec_from(const Tensor& input, py::handle spec) {
  ScaleSpec result;
  result.input = input;
  result.rank = spec.attr("rank").cast<int>();
  result.size = unless_none(spec.attr("size"), [](py::handle size) { return sizes_from(size); });
  result.factor = unless_none(spec.attr("factor"),
                              [](py::handle factor) { return per_axis(factor, 1.0, number_from<double>); });
  result.method = enumerator<Method>(spec.attr("method"));
  result.antialias = unless_none(spec.attr("antialias"), number_from<bool>);
  result.sampling = unless_none(spec.attr("sampling"), enumerator<Sampling>);
  result.box = box_from(spec.attr("box"));
  result.cubic_a = unless_none(spec.attr("cubic_a"), number_from<double>);
  result.like = unless_none(spec.attr("like"), enumerator<Like>);
  result.border = unless_none(spec.attr("border"), enumerator<Border>);
  result.border_value = spec.attr("border_value").cast<double>();
  result.quant = quant_from(spec.attr("quant"));
  result.out_quant = quant_from(spec.attr("out_quant"));
  return result;
}

}  // namespace pyacl::bindings
