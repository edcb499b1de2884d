#include "gpu/recipe.h"

#include <algorithm>
#include <numeric>

#include "core/error.h"

namespace pyacl::gpu {

void Recipe::append(Recipe other, Slot from, Slot to) {
  for (Launch& launch : other.launches) {
    for (Slot& slot : launch.arguments) {
      slot = slot == Slot::input          ? from
             : slot == Slot::output       ? to
             : slot < Slot::first_scratch ? slot
                                          : Slot(int(slot) + scratch_bytes.size());
    }
    launches.push_back(std::move(launch));
  }
  scratch_bytes.insert(scratch_bytes.end(), other.scratch_bytes.begin(), other.scratch_bytes.end());
}

std::vector<Candidate> candidates_of(const std::vector<Stage>& stages) {
  std::vector<Candidate> found;
  for (const Stage& stage : stages) {
    found.push_back([stage] {
      Recipe recipe;
      stage(recipe, Slot::input, Slot::output);
      return recipe;
    });
  }
  return found;
}

Launch independent_launch(Source source, std::vector<Slot> arguments, int64_t items, int64_t group_size) {
  source.size("ITEMS", items);
  return {std::move(source), std::move(arguments), items, group_size};
}

Launch cooperative_launch(Source source, std::vector<Slot> arguments, int64_t groups, int64_t group_size) {
  source.define("GROUP", group_size);
  return {std::move(source), std::move(arguments), groups * group_size, group_size, true};
}

// Mali and Adreno, which share the host's memory, have few registers for a group. A CPU runs a group as a
// loop, and PoCL compiles that anew for each size.
int64_t group_size_for(const DeviceInfo& device) {
  return power_of_two_below(std::min<int64_t>(device.max_group_size, device.shares_host_memory ? 64 : 256));
}

int64_t local_budget(const DeviceInfo& device) {
  return std::min<int64_t>(device.local_bytes * 3 / 4, 36 << 10);
}

int64_t lanes_dividing(int64_t count, DType dtype) { return std::gcd(count, kVectorBytes / size_of(dtype)); }

int64_t power_of_two_above(int64_t count) { return count <= 1 ? 1 : 2 * power_of_two_below(count - 1); }

int64_t power_of_two_below(int64_t count) {
  return count <= 1 ? 1 : int64_t{1} << (63 - __builtin_clzll(count));
}

int kind_of(DType dtype) { return dtype == DType::bf16 ? 3 : is_float(dtype) ? 2 : is_signed_integer(dtype); }

bool casts_in_double(DType from, DType to, const DeviceInfo& device) {
  const bool rounds_twice = !is_float(from) && size_of(from) >= 4 && to == DType::bf16;
  return from == DType::f64 || to == DType::f64 || (rounds_twice && device.has_float64);
}

void check_float64(DType input, DType output, const DeviceInfo& device) {
  if (device.has_float64) return;
  fail<DeviceError>(device.name, " has no float64, which this needs for dtype ",
                    numpy_name(fits_float32(input) || output == DType::f64 ? output : input),
                    "; use float32 or a narrower dtype, or device='cpu'");
}

void define_types(Source& source, DType input, DType output, bool uses_double, const DeviceInfo& device) {
  if (uses_double || input == DType::f64 || output == DType::f64) check_float64(input, output, device);
  source.define("IN_BYTES", size_of(input));
  source.define("OUT_BYTES", size_of(output));
  source.define("USES_DOUBLE", uses_double);
}

bool emulates_double(DType input, DType output, const DeviceInfo& device) {
  return !device.has_float64 && fits_float32(input) && fits_float32(output);
}

void define_shapes(Source& source, const Tensor& input, const Tensor& output) {
  source.size("OUTER", input.outer);
  source.setting("INNER", input.inner);
  for (int axis : {kDepth, kHeight, kWidth}) {
    const bool is_unused = input.size[axis] == 1 && output.size[axis] == 1;
    source.size(on_axis("SIZE", axis), input.size[axis], is_unused);
    source.size(on_axis("OUTPUTS", axis), output.size[axis], is_unused);
  }
}

void define_strides(Source& source, const std::string& array, const Strides& strides) {
  source.size(array + "_ORIGIN", strides.origin, strides.origin == 0);
  source.size(array + "_MIDDLE", strides.middle, strides.middle == 1);
  source.size(array + "_SLOW", strides.slow);
  source.size(array + "_FAST", strides.fast, strides.middle == 1);
  for (int axis : {kDepth, kHeight, kWidth})
    source.size(on_axis(array.c_str(), axis), strides.spatial[axis], axis == kWidth);
  source.setting(array + "_C", strides.channel);
}

void define_alignment(Source& source, DType dtype, int64_t lanes, int64_t alignment) {
  source.define("IN_ALIGNMENT", std::gcd(lanes, alignment) * size_of(dtype));
}

int64_t pixel_lanes(const Tensor& tensor, const Strides& strides) {
  return strides.channel == 1 ? lanes_dividing(tensor.inner, tensor.dtype) : 1;
}

void define_levels(Source& source, DType dtype, const Requant& requant, bool uses_double) {
  const Element ratio = uses_double ? Element::of(requant.ratio) : Element::of(float(requant.ratio));
  source.setting("IN_KIND", kind_of(dtype));
  source.setting("REQUANTIZES", requant.changes_values());
  source.setting("INPUT_ZERO", requant.input_zero);
  source.setting("OUTPUT_ZERO", requant.output_zero);
  source.bits("RATIO", ratio.bits);
}

bool requantizes_in_double(DType dtype, const Requant& requant, const DeviceInfo& device) {
  return size_of(dtype) == 2 && requant.changes_values() && device.has_float64;
}

void define_quantizer(Source& source, Quant quant) {
  int exponent;
  source.argument("SCALE_MANTISSA", Element::of(std::frexp(quant.scale, &exponent)).bits);
  source.size("SCALE_EXPONENT", exponent);
  source.size("ZERO_POINT", quant.zero_point);
}

void define_nodata(Source& source, const Nodata& nodata) {
  source.bits("NODATA_MASK", nodata.missing.mask);
  source.bits("NODATA_FIRST", nodata.missing.first);
  source.bits("NODATA_SPAN", nodata.missing.span);
  source.bits("OUTPUT_NODATA", nodata.output.bits);
  source.bits("MARKED_MASK", nodata.marked.mask & ~uint64_t{0} >> (64 - 8 * size_of(nodata.output_dtype)));
  source.bits("BELOW_NODATA", nodata.below.bits);
  source.bits("ABOVE_NODATA", nodata.above.bits);
  source.bits("NODATA_SLACK", Element::of(float(nodata.slack)).bits);
}

std::string on_axis(const char* name, int axis) { return std::string(name) + '_' + "DHW"[axis]; }

std::string recipe_name(DType dtype, const std::string& family, const std::vector<int64_t>& shape) {
  std::string name = short_name(dtype) + std::string("_") + family;
  for (size_t i = 0; i < shape.size(); ++i) name += (i == 0 ? "_" : "x") + std::to_string(shape[i]);
  return name;
}

}  // namespace pyacl::gpu
