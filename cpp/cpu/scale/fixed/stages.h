// The stages that rows go through in an 8-bit scale. They hold bytes, or totals in fixed point.
#pragma once

#include <memory>

#include "cpu/scale/fixed/geometry.h"
#include "cpu/scale/fixed/weights.h"
#include "cpu/simd/vector.h"

namespace pyacl::cpu::PYACL_TARGET::fixed {

// Rows anywhere in memory: an array's, or those of a ring in scratch.
struct Rows {
  const intptr_t* addresses;
  intptr_t offset = 0;

  intptr_t address(int64_t row) const { return addresses[row] + offset; }
  uint8_t* operator[](int64_t row) const { return reinterpret_cast<uint8_t*>(address(row)); }
  Rows shifted(intptr_t bytes) const { return {addresses, offset + bytes}; }
  Rows from(int64_t row) const { return {addresses + row, offset}; }
};

// Rows in runs that are all laid out alike: row r of run i is at starts.address(i) + places[r]. Over the
// depth a run is some rows of a slice, and over the width it is one pixel of some rows.
struct Runs {
  Rows starts;
  const intptr_t* places;
};

// The tap at index i of an axis reads run origin + i * step. An odd count of taps reads one more.
struct Blending {
  Runs sources, targets;
  int64_t origin, step;  // in `sources`
  int64_t rows;          // of a run
  int64_t length;        // of a row, in elements: at least kVectorBytes
};

// Weighted sums of whole rows, a run for each of `outputs`.
using BlendRows = void (*)(const WeightTable& table, Range outputs, const Blending& blending);
BlendRows blend_rows_for(const SumFormat& format, bool reads_int8);
BlendRows blend_longs_for(const SumFormat& format, bool reads_int8);

// What BlendRows does for SumKind::split, by dot products. Only Armv8.2 has them.
bool dot_products_pay(const WeightTable& table, Range outputs, const Blending& blending);
void dot_rows(const WeightTable& table, Range outputs, const Blending& blending, bool reads_int8);

// Makes one row from each row, within a tile. Rows start at the tile's edge. A target has room for at
// least kVectorBytes elements.
class RowStage {
 public:
  virtual ~RowStage() = default;
  virtual void run(size_t tile, Rows sources, Rows targets, int64_t rows, std::byte* scratch) const = 0;
  virtual int64_t table_bytes() const { return 0; }
};

// The pass over the width, plan.passes[index], in four ways.

// Blends pixels as if they were rows. For at least kVectorBytes channels. As the first pass it reads the
// input where it lies, and as the last it writes the output unless that is requantized.
std::unique_ptr<RowStage> wide_pixel_stage(const ScalePlan& plan, size_t index, const SumFormat& general,
                                           const Columns& columns);

// Picks taps out of a row of bytes with shuffles, kPickedRows rows at a time, and leaves `totals`
// in scratch rows. Null if the weights do not split, or if transposing is faster.
constexpr int kPickedRows = 4;
constexpr int kMaxPickedTaps = 8;
int64_t picking_least_readable(const AxisTaps& taps, int64_t channels);
std::unique_ptr<RowStage> picking_stage(const ScalePlan& plan, size_t index, const SumFormat& general,
                                        const Columns& columns, SumFormat& totals);

// Transposes strips of kStripRows rows, so that columns become vectors.
constexpr int kStripRows = kLanes<int16_t>;
int64_t transposing_scratch(const AxisTaps& taps, const Columns& columns);
std::unique_ptr<RowStage> transposing_stage(const ScalePlan& plan, size_t index, const SumFormat& general,
                                            const Columns& columns);

// The same for SumKind::longs, in strips of half as many rows.
int64_t long_transposing_scratch(const Columns& columns);
std::unique_ptr<RowStage> long_transposing_stage(const ScalePlan& plan, size_t index,
                                                 const SumFormat& general, const Columns& columns);

// Copies a tile of the input as 0..255, and unrolls a wrap.
std::unique_ptr<RowStage> reading_stage(const ScalePlan& plan, const Columns& columns);

// From scratch rows to exactly the output's bytes. They hold bytes, or else totals in `format`.
std::unique_ptr<RowStage> writing_stage(const ScalePlan& plan, const Columns& columns,
                                        std::optional<SumFormat> format);

}  // namespace pyacl::cpu::PYACL_TARGET::fixed
