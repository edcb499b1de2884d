#include "bindings/arguments.h"

#include "core/convert.h"

namespace pyacl::bindings {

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

std::vector<Quant> quants_from(py::handle quant) {
  if (quant.is_none() || quant.attr("axis").is_none()) return {quant_from(quant)};
  const py::tuple scales = quant.attr("scale"), zero_points = quant.attr("zero_point");
  std::vector<Quant> quants;
  for (size_t i = 0; i < scales.size(); ++i)
    quants.push_back({scales[i].cast<float>(), zero_points[i].cast<int32_t>()});
  return quants;
}

Element element_from(py::handle value, DType dtype) {
  // An integer's bytes are the low bytes of its 64-bit two's complement.
  if (!is_float(dtype)) {
    const uint64_t bits = PyLong_AsUnsignedLongLongMask(value.ptr());
    return with_bits(dtype, [bits](auto tag) { return Element::of(typename decltype(tag)::type(bits)); });
  }
  return converted(value.cast<double>(), dtype);
}

std::optional<Nodata> nodata_from(py::handle value, DType input, DType output) {
  return unless_none(value, [=](py::handle given) {
    return Nodata(element_from(given, input), input, element_from(given, output), output);
  });
}

PerAxis<int64_t> sizes_from(py::handle sizes, int64_t depth) {
  return per_axis(sizes, depth, number_from<int64_t>);
}

PerAxis<Margins> margins_from(py::handle pairs) {
  return per_axis(pairs, Margins{}, pair_from<Margins, int64_t>);
}

}  // namespace pyacl::bindings
