// The passes of SumKind::longs. Words are too coarse where an output has tens of thousands of taps, or
// where requantizing magnifies every error a hundred times.
#include "cpu/scale/fixed/stages.h"
#include "cpu/simd/fixed_point.h"

namespace pyacl::cpu::PYACL_TARGET::fixed {
namespace {

constexpr int kInts = kLanes<int32_t>;

template <class In>
PYACL_INLINE Ints load_levels(intptr_t address) {
  return load_wide<int32_t>(reinterpret_cast<const In*>(address)) + (std::is_same_v<In, int8_t> ? 128 : 0);
}

// Calls `body(at)` for vectors of int32 that cover `length` elements. The last may overlap.
template <class Body>
PYACL_INLINE void for_vectors(int64_t length, const Body& body) {
  for (int64_t at = 0; at < length; at += kInts) body(std::min(at, length - kInts));
}

// The low halves of two vectors of int64:  a0 . a1 ., b0 . b1 .  ->  a0 b0 a1 b1
constexpr int low_halves(int lane, int lanes) { return lane / 2 * 2 + lane % 2 * lanes; }

// Rows may be as short as kInts.
template <class In>
void blend_longs(const WeightTable& table, Range outputs, const Blending& blending) {
  const Blending work = blending;
  const int shift = table.format().shift;
  for (int64_t i = 0; i < outputs.size(); ++i) {
    const uint32_t* cells = table.cells(outputs.begin + i);
    const Rows taps = work.sources.starts.from(work.origin + cells[kFirstTap] * work.step);
    const int64_t count = 2 * int64_t{cells[kPairs]};
    const Longs start = splat(int64_t(uint64_t{cells[kHighStart]} << 32 | cells[kLowStart]));
    for (int64_t row = 0; row < work.rows; ++row) {
      const intptr_t place = work.sources.places[row];
      int32_t* target = reinterpret_cast<int32_t*>(work.targets.starts.address(i) + work.targets.places[row]);
      for_vectors(work.length, [&](int64_t at) PYACL_INLINED {
        Longs even = start, odd = start;
        for (int64_t tap = 0; tap < count; ++tap) {
          const Ints levels =
              load_levels<In>(taps.address(tap * work.step) + place + at * intptr_t{sizeof(In)});
          const int32_t weight = int32_t(cells[kWeights + tap]);
          even = add_long<0>(even, levels, weight);
          odd = add_long<1>(odd, levels, weight);
        }
        store(target + at, shuffle<low_halves>(Ints(even >> shift), Ints(odd >> shift)));
      });
    }
  }
}

template <class In>
void rows_to_columns(const intptr_t (&rows)[kInts], int64_t length, Ints* columns) {
  for_vectors(length, [&](int64_t at) PYACL_INLINED {
    Ints square[kInts];
    PYACL_UNROLL
    for (int i = 0; i < kInts; ++i) square[i] = load_levels<In>(rows[i] + at * intptr_t{sizeof(In)});
    transpose(square);
    std::copy_n(square, kInts, columns + at);
  });
}

void columns_to_rows(const Ints* columns, int64_t length, const intptr_t (&rows)[kInts]) {
  for_vectors(length, [&](int64_t at) PYACL_INLINED {
    Ints square[kInts];
    std::copy_n(columns + at, kInts, square);
    transpose(square);
    PYACL_UNROLL
    for (int i = 0; i < kInts; ++i) store(reinterpret_cast<int32_t*>(rows[i]) + at, square[i]);
  });
}

// The most vectors that a tile's sources and its outputs become.
std::pair<int64_t, int64_t> longest_rows(const Columns& columns) {
  int64_t sources = 0, outputs = kInts;
  for (const ColumnTile& tile : columns.tiles) {
    sources = std::max(sources, columns.readable(tile) + columns.channels);  // with a tap of weight 0
    outputs = std::max(outputs, columns.output_length(tile));
  }
  return {sources, outputs};
}

// Transposed, a strip is one row whose pixels have a vector for each channel.
class LongTransposingStage : public RowStage {
 public:
  LongTransposingStage(const ScalePlan& plan, size_t index, const SumFormat& general, const Columns& columns)
      : columns_(columns), table_(plan, index, general, columns.first, false) {
    const auto [sources, outputs] = longest_rows(columns);
    results_at_ = sources;
    for (int64_t element = 0; element < std::max(sources, outputs); element += columns.channels)
      pixels_.push_back(element * kVectorBytes);
  }

  void run(size_t index, Rows sources, Rows targets, int64_t rows, std::byte* scratch) const override {
    const ColumnTile& tile = columns_.tiles[index];
    Ints *const columns = reinterpret_cast<Ints*>(scratch), *const results = columns + results_at_;
    const intptr_t places[] = {intptr_t(columns), intptr_t(results)};
    const Blending blending{{{pixels_.data()}, &places[0]}, {{pixels_.data()}, &places[1]}, 0, 1, 1,
                            columns_.channels * kInts};
    for (int64_t row = 0; row < rows; row += kInts) {
      intptr_t from[kInts], to[kInts];  // a short strip repeats its last row
      for (int i = 0; i < kInts; ++i) {
        from[i] = sources.address(std::min(row + i, rows - 1));
        to[i] = targets.address(std::min(row + i, rows - 1));
      }
      (table_.format().reads_bytes ? rows_to_columns<uint8_t>
                                   : rows_to_columns<int32_t>)(from, columns_.readable(tile), columns);
      blend_longs<int32_t>(table_, tile.outputs, blending);
      columns_to_rows(results, std::max<int64_t>(columns_.output_length(tile), kInts), to);
    }
  }

  int64_t table_bytes() const override { return table_.bytes() + int64_t(pixels_.size() * sizeof(intptr_t)); }

 private:
  const Columns& columns_;
  WeightTable table_;
  std::vector<intptr_t> pixels_;  // where they lie in a transposed strip
  int64_t results_at_;            // in scratch, after the sources
};

}  // namespace

BlendRows blend_longs_for(const SumFormat& format, bool reads_int8) {
  return !format.reads_bytes ? blend_longs<int32_t> : reads_int8 ? blend_longs<int8_t> : blend_longs<uint8_t>;
}

int64_t long_transposing_scratch(const Columns& columns) {
  const auto [sources, outputs] = longest_rows(columns);
  return (sources + outputs) * kVectorBytes;
}

std::unique_ptr<RowStage> long_transposing_stage(const ScalePlan& plan, size_t index,
                                                 const SumFormat& general, const Columns& columns) {
  return std::make_unique<LongTransposingStage>(plan, index, general, columns);
}

}  // namespace pyacl::cpu::PYACL_TARGET::fixed
