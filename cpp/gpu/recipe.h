// One way to run a plan: all that is decided before anything is built.
#pragma once

#include <algorithm>
#include <functional>
#include <utility>

#include "core/quant.h"
#include "core/tensor.h"
#include "gpu/device_info.h"
#include "gpu/source.h"
#include "gpu/storage.h"
#include "plan/nodata.h"

namespace pyacl::gpu {

// The buffers that a kernel may take.
enum class Slot { none, input, output, indices, tables, first_scratch };

struct Launch {
  Source source;
  std::vector<Slot> arguments;
  int64_t items = 0, group_size = 0;
  bool cooperates = false;  // if so, the group size is compiled in
  int64_t item_steps = 0;   // about how many elements a work-item reads, where that is more than a few

  // What is set to zero beforehand.
  struct {
    Slot slot;
    int64_t bytes;
  } cleared = {};

  // For a launch that checks the indices: it is awaited, and this is called on the first bad one.
  // Its verdict is in the slot that it clears.
  std::function<void(int64_t index)> refuse_index = nullptr;
};

struct Recipe {
  std::string name;
  std::vector<Launch> launches = {};
  std::vector<int32_t> tables = {};
  std::vector<int64_t> scratch_bytes = {};

  std::vector<std::string> sources() const {
    std::vector<std::string> texts;
    for (const Launch& launch : launches) texts.push_back(launch.source.text());
    return texts;
  }

  Slot add_scratch(int64_t bytes) {
    scratch_bytes.push_back(bytes);
    return Slot(int(Slot::first_scratch) + scratch_bytes.size() - 1);
  }

  // Adds the launches of a recipe that has no tables, with those slots as its input and its output.
  void append(Recipe other, Slot from, Slot to);

  // Appends `values` to the tables, and returns their offset in words, which is aligned for a pack.
  template <class T>
  int64_t add_table(const std::vector<T>& values) {
    const int64_t offset = round_up(tables.size(), 4);
    tables.resize(offset + values.size() * sizeof(T) / sizeof tables[0]);
    if (!values.empty()) std::memcpy(&tables[offset], values.data(), values.size() * sizeof(T));
    return offset;
  }
};

// Makes a recipe. Most of a plan's candidates are never made.
using Candidate = std::function<Recipe()>;

// Adds to a recipe the launches that make one slot of another, and names it.
using Stage = std::function<void(Recipe&, Slot from, Slot to)>;

// Each from the call's input to its output.
std::vector<Candidate> candidates_of(const std::vector<Stage>& stages);

// Below this a launch takes longer than any kernel does, and another program is not worth building.
constexpr int64_t kLargeBytes = 1 << 20;

// So many work-items keep a compute unit busy.
constexpr int64_t kItemsPerUnit = 768;

// Every buffer starts at a multiple of this.
constexpr int64_t kVectorBytes = 16;

template <class T>
void add_once(std::vector<T>& list, const T& entry) {
  if (std::find(list.begin(), list.end(), entry) == list.end()) list.push_back(entry);
}

// Work-items that are independent. Defines ITEMS.
Launch independent_launch(Source source, std::vector<Slot> arguments, int64_t items, int64_t group_size);

// Work-groups whose items cooperate. Defines GROUP.
Launch cooperative_launch(Source source, std::vector<Slot> arguments, int64_t groups, int64_t group_size);

// The static rule for work-groups: a power of two.
int64_t group_size_for(const DeviceInfo& device);

// The local memory that a work-group may take and still leave room for others beside it.
int64_t local_budget(const DeviceInfo& device);

// The most elements of `dtype` in a pack that divides `count`.
int64_t lanes_dividing(int64_t count, DType dtype);

int64_t power_of_two_above(int64_t count);  // or equal
int64_t power_of_two_below(int64_t count);  // or equal

// As cl/convert.cl has it.
int kind_of(DType dtype);

// Whether a conversion between those takes float64.
bool casts_in_double(DType from, DType to, const DeviceInfo& device);

// Refuses a device without float64, for a call between those dtypes that needs it.
void check_float64(DType input, DType output, const DeviceInfo& device);

// Defines what cl/common.cl and cl/convert.cl read, and refuses a device that lacks a type.
void define_types(Source& source, DType input, DType output, bool uses_double, const DeviceInfo& device);

// Whether what takes float64 elsewhere runs in the pairs of cl/wide.cl.
bool emulates_double(DType input, DType output, const DeviceInfo& device);

// Defines OUTER, INNER, SIZE_* and OUTPUTS_*.
void define_shapes(Source& source, const Tensor& input, const Tensor& output);

// Defines what OFFSET reads, for the array "IN" or "OUT".
void define_strides(Source& source, const std::string& array, const Strides& strides);

// Defines IN_ALIGNMENT, for packs of up to `lanes` that start at multiples of `alignment` elements.
void define_alignment(Source& source, DType dtype, int64_t lanes, int64_t alignment);

// The most channels of a pixel that one pack can hold.
int64_t pixel_lanes(const Tensor& tensor, const Strides& strides);

// Defines what STORE_LEVEL and STORE_PICKED read.
void define_levels(Source& source, DType dtype, const Requant& requant, bool uses_double);

// Float32 can be 0.015 of a 16-bit level off, so requantizing those takes float64 where there is one.
bool requantizes_in_double(DType dtype, const Requant& requant, const DeviceInfo& device);

// Defines the arguments of cl/convert.cl's quantize.
void define_quantizer(Source& source, Quant quant);

// Defines what IS_MISSING and AVOIDED read.
void define_nodata(Source& source, const Nodata& nodata);

// "STRIDE" and kWidth give "STRIDE_W".
std::string on_axis(const char* name, int axis);

// Such as "u8_pool_max_tiles_4x2".
std::string recipe_name(DType dtype, const std::string& family, const std::vector<int64_t>& shape = {});

}  // namespace pyacl::gpu
