// The core's types from their Python forms. Python has checked types and spelling by now.
#pragma once

#include "bindings/bindings.h"
#include "plan/scale.h"

namespace pyacl::bindings {

template <class Enum>
Enum enumerator(py::handle name) {
  const auto text = name.cast<std::string>();
  const std::vector<std::string>& names = names_of<Enum>();
  const auto found = std::find(names.begin(), names.end(), text);
  if (found == names.end()) fail<ValueError>("unknown name '", text, "'");
  return Enum(found - names.begin());
}

template <class T>
T number_from(py::handle number) {
  return number.cast<T>();
}

template <class Pair, class Number>
Pair pair_from(py::handle pair) {
  const auto [first, second] = pair.cast<std::pair<Number, Number>>();
  return {first, second};
}

template <class Convert>
auto unless_none(py::handle value, Convert convert) -> std::optional<decltype(convert(value))> {
  if (value.is_none()) return std::nullopt;
  return convert(value);
}

// From NumPy's name, such as "uint8".
DType dtype_named(py::handle name);

// `box` may be None.
std::optional<PerAxis<Interval>> box_from(py::handle box);

// From (dtype, outer, sizes, inner), with up to three sizes.
Tensor tensor_from(py::handle tensor);

// From a pyacl.Quant, or None for data that has none.
Quant quant_from(py::handle quant);

// One, or one for each channel.
std::vector<Quant> quants_from(py::handle quant);

// From an int or a float that `dtype` can hold.
Element element_from(py::handle value, DType dtype);

// From None, or a value that both dtypes can hold.
std::optional<Nodata> nodata_from(py::handle value, DType input, DType output);

// From one entry per spatial axis. With fewer than three, the first axes get `depth`.
template <class T, class Convert>
PerAxis<T> per_axis(py::handle entries, T depth, Convert convert) {
  const auto tuple = entries.cast<py::tuple>();
  if (tuple.size() > 3) fail<ValueError>("there are at most three spatial axes");
  PerAxis<T> result{depth, depth, depth};
  for (size_t i = 0; i < tuple.size(); ++i) result[3 - tuple.size() + i] = convert(tuple[i]);
  return result;
}

PerAxis<int64_t> sizes_from(py::handle sizes, int64_t depth = 1);
PerAxis<Margins> margins_from(py::handle pairs);

}  // namespace pyacl::bindings
