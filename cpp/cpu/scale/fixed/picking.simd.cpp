// The pass over the width for a few taps on bytes. Each group computes eight neighbouring elements. It
// loads windows of 16 bytes from the row, and shuffles a pair of taps for each element out of them:
//
//   window   r0 g0 b0 r1 g1 b1 r2 g2 b2 r3 ...
//   picked   r0 r1 g0 g1 b0 b1 r1 r2 g1 g2 ...     (on NEON the first taps, then the second ones)
//
// The next pair of taps is two pixels further, so it takes the same shuffles.
#include "cpu/scale/fixed/stages.h"
#include "cpu/scale/fixed/sums.h"

namespace pyacl::cpu::PYACL_TARGET::fixed {
namespace {

struct Shape {
  int pairs, windows;
  int64_t pair_step;  // in bytes

  // Each vector of outputs has its shuffles, its two starts, and a high and a low vector for each pair.
  int vectors() const { return windows + 2 + 2 * pairs; }
};

struct alignas(kVectorBytes) TableVector {
  uint8_t bytes[kVectorBytes];
};

struct TileTable {
  int64_t outputs;  // vectors
  Range plain;      // the longest run of those whose weights have no low bytes
  std::vector<TableVector> vectors;
  std::vector<int32_t> offsets;  // [outputs][windows][groups]
};

// A sum of picked taps. `weights` are a pair's two vectors of the table.
template <bool HasLow>
struct SplitPicks : SplitSum<HasLow> {
  static PYACL_INLINE SplitPicks from(const TableVector* starts) {
    return {{load_as<Words>(starts), load_as<Words>(starts + 1)}};
  }

  PYACL_INLINE void add(Bytes picked, const TableVector* weights) {
    this->high = dot_picked(this->high, picked, load_as<Bytes>(weights));
    if (HasLow) this->low = dot_picked(this->low, picked, load_as<Bytes>(weights + 1));
    this->settle();
  }
};

// Two weights that add up to 1 take NEON one multiply, not four:  y = a - 128 + (a - b) * -weight of b.
struct DistancePicks {
  Words sum;

  static PYACL_INLINE DistancePicks from(const TableVector*) { return {Words{}}; }

  PYACL_INLINE void add(Bytes picked, const TableVector* weights) {
    const Words a = picked_tap<0>(picked), b = picked_tap<1>(picked);
    sum = add_rounded(a - (128 << 7), a - b, load_as<Words>(weights));
  }
  PYACL_INLINE Words total(const SumFormat&) const { return sum; }
};

// Whether DistancePicks gives the bits of this pass.
bool suits_distances(const ScalePlan& plan, size_t index) {
  const ScalePass& pass = plan.passes[index];
  if (!kIsNeon || plan.axes[kWidth].width != 2 || index + 1 == plan.passes.size()) return false;
  if (pass.clips || pass.shift > 8 || pass.bias.empty()) return false;
  for (size_t i = 0; i < pass.bias.size(); ++i) {
    const int a = pass.weights[2 * i], b = pass.weights[2 * i + 1];
    if (std::min(a, b) < 0 || a + b != 128 << pass.shift || pass.bias[i] != -128 * (a + b)) return false;
  }
  return true;
}

// `Pairs` and `Windows` are 0 where only the shape knows them.
template <int Pairs, int Windows, class Sum>
void pick_rows(const TileTable& table, Range outputs, Shape shape, const SumFormat format, Rows sources,
               Rows targets, int64_t rows) {
  assert(rows > 0 && (!Pairs || Pairs == shape.pairs) && (!Windows || Windows == shape.windows));
  if (Pairs) shape.pairs = Pairs;
  if (Windows) shape.windows = Windows;
  const uint8_t* from[kPickedRows];
  uint8_t* to[kPickedRows];
  PYACL_UNROLL
  for (int r = 0; r < kPickedRows; ++r) {
    from[r] = sources[std::min<int64_t>(r, rows - 1)];
    to[r] = targets[std::min<int64_t>(r, rows - 1)];
  }
  const TableVector* vectors = table.vectors.data() + outputs.begin * shape.vectors();
  const int32_t* offsets = table.offsets.data() + outputs.begin * shape.windows * kGroups;
  for (int64_t at = outputs.begin * kVectorBytes; at < outputs.end * kVectorBytes; at += kVectorBytes) {
    const TableVector* weights = vectors + shape.windows;
    Sum sums[kPickedRows];
    PYACL_UNROLL
    for (auto& sum : sums) sum = Sum::from(weights);
    const auto add_pair = [&](int pair) PYACL_INLINED {
      Bytes picked[kPickedRows];
      const auto window = [&](int r, int w) PYACL_INLINED {
        return load_groups(
            [&](int group) { return from[r] + (offsets[w * kGroups + group] + pair * shape.pair_step); });
      };
      PYACL_UNROLL
      for (int r = 0; r < kPickedRows; ++r) picked[r] = lookup_groups(window(r, 0), load_as<Bytes>(vectors));
      repeat_for<Windows>(1, shape.windows, [&](int w) PYACL_INLINED {
        PYACL_UNROLL
        for (int r = 0; r < kPickedRows; ++r)
          picked[r] = pick_more(picked[r], window(r, w), load_as<Bytes>(vectors + w));
      });
      PYACL_UNROLL
      for (int r = 0; r < kPickedRows; ++r) sums[r].add(picked[r], weights + 2 + 2 * pair);
    };
    repeat_for<Pairs>(0, shape.pairs, add_pair);
    PYACL_UNROLL
    for (int r = 0; r < kPickedRows; ++r) store(to[r] + at, sums[r].total(format));
    vectors += shape.vectors();
    offsets += shape.windows * kGroups;
  }
}

using PickRows = decltype(&pick_rows<0, 0, SplitPicks<true>>);

template <bool HasLow>
PickRows pick_rows_for(const Shape& shape) {
  using Sum = SplitPicks<HasLow>;
  using Any = SplitPicks<true>;
  constexpr PickRows unrolled[2][3] = {{pick_rows<1, 1, Sum>, pick_rows<1, 2, Sum>, pick_rows<1, 3, Sum>},
                                       {pick_rows<2, 1, Sum>, pick_rows<2, 2, Sum>, pick_rows<2, 3, Sum>}};
  if (shape.pairs <= 2 && shape.windows <= 3) return unrolled[shape.pairs - 1][shape.windows - 1];
  if (shape.windows <= 2) return shape.windows == 1 ? pick_rows<0, 1, Any> : pick_rows<0, 2, Any>;
  return pick_rows<0, 0, Any>;
}

PickRows pick_distances_for(const Shape& shape) {
  using Sum = std::conditional_t<kIsNeon, DistancePicks, SplitPicks<true>>;  // x86 builds no loops for it
  constexpr PickRows by_windows[] = {pick_rows<0, 0, Sum>, pick_rows<1, 1, Sum>, pick_rows<1, 2, Sum>,
                                     pick_rows<1, 3, Sum>};
  return by_windows[shape.windows <= 3 ? shape.windows : 0];
}

// The eight elements of a group, and the fewest windows that hold their first pairs of taps.
struct GroupPicks {
  const uint32_t* cells[kGroupWords];
  int32_t bytes[kGroupBytes];  // where in the row each picked byte lies
  int32_t windows[kGroupBytes];
  int count = 0;

  void cover(int64_t last_window) {
    for (int32_t covered = 0;; covered = windows[count++] + kGroupBytes) {
      uint32_t least = UINT32_MAX;  // covered bytes wrap round
      for (const int32_t byte : bytes) least = std::min(least, uint32_t(byte - covered));
      if (least > INT32_MAX) return;
      windows[count] = int32_t(std::min<int64_t>(covered + least, last_window));
    }
  }
};

// Calls `body(index, picks)` for each group of a tile's vectors. Those past its end repeat its last element.
template <class Body>
void for_each_group(const WeightTable& weights, const Columns& columns, const ColumnTile& tile,
                    const Body& body) {
  const int64_t channels = columns.channels, length = columns.output_length(tile);
  const int64_t last_window = columns.readable(tile) - kGroupBytes - (weights.pairs() - 1) * 2 * channels;
  const uint32_t* cells = weights.cells(tile.outputs.begin);
  for (int64_t element = 0, channel = 0; element < round_up(length, kVectorWords);) {
    GroupPicks picks;
    PYACL_UNROLL
    for (int i = 0; i < kGroupWords; ++i) {
      picks.cells[i] = cells;
      const auto first = int32_t(cells[kFirstTap] * channels + channel);
      picks.bytes[picked_byte(i, 0)] = first;
      picks.bytes[picked_byte(i, 1)] = first + int32_t(channels);
      if (++element < length && ++channel == channels) {
        channel = 0;
        cells += weights.stride();
      }
    }
    picks.cover(last_window);
    body(element / kGroupWords - 1, picks);
  }
}

void fill_group(const GroupPicks& picks, const Shape& shape, int64_t output, int group, TileTable& table) {
  const auto group_of = [&](int vector) {
    return table.vectors[output * shape.vectors() + vector].bytes + group * kGroupBytes;
  };
  // The windows rise, and the last may overlap the one before.
  for (int w = 0, covered = 0; w < shape.windows; ++w) {
    const int32_t start = picks.windows[std::min(w, picks.count - 1)];
    table.offsets[(output * shape.windows + w) * kGroups + group] = start;
    uint8_t indices[kGroupBytes];
    for (int i = 0; i < kGroupBytes; ++i) {
      const bool is_here = (picks.bytes[i] >= covered) & (picks.bytes[i] - start < kGroupBytes);
      indices[i] = uint8_t(is_here ? picks.bytes[i] - start : 0x80);
    }
    std::memcpy(group_of(w), indices, kGroupBytes);
    covered = start + kGroupBytes;
  }
  for (int k = 0; k < 2 + 2 * shape.pairs; ++k) {
    uint16_t words[kGroupWords];
    PYACL_UNROLL
    for (int i = 0; i < kGroupWords; ++i) words[i] = uint16_t(picks.cells[i][kHighStart + k]);
    uint8_t* const bytes = group_of(shape.windows + k);
    std::memcpy(bytes, words, kGroupBytes);
    for (int i = 0; k >= 2 && picked_byte(0, 1) != 1 && i < kGroupBytes; ++i)
      bytes[picked_byte(i / 2, i % 2)] = uint8_t(words[i / 2] >> i % 2 * 8);
  }
}

class PickingStage : public RowStage {
 public:
  PickingStage(const WeightTable& weights, const Columns& columns, Shape shape, bool may_weigh_distances)
      : shape_(shape),
        format_(weights.format()),
        pick_(may_weigh_distances ? pick_distances_for(shape) : pick_rows_for<true>(shape)),
        pick_plain_(pick_rows_for<false>(shape)) {
    for (const ColumnTile& tile : columns.tiles) {
      TileTable& table = tables_.emplace_back();
      table.outputs = ceil_div(columns.output_length(tile), kVectorWords);
      table.vectors.resize(table.outputs * shape.vectors());
      table.offsets.resize(table.outputs * shape.windows * kGroups);
      int64_t plain_from = 0;
      for_each_group(weights, columns, tile, [&](int64_t group, const GroupPicks& picks) {
        fill_group(picks, shape, group / kGroups, group % kGroups, table);
        if (may_weigh_distances)
          fill_distances(picks, table.vectors[group * shape.vectors() + shape.windows + 2]);
        for (const uint32_t* cells : picks.cells)
          if (cells[kHasLow]) plain_from = group / kGroups + 1;
        const Range plain{plain_from, (group + 1) / kGroups};
        if (plain.size() > table.plain.size()) table.plain = plain;
      });
      // A short run does not pay for its call.
      if (may_weigh_distances || table.plain.size() < std::min<int64_t>(table.outputs, 16)) table.plain = {};
    }
  }

  void run(size_t tile, Rows sources, Rows targets, int64_t rows, std::byte*) const override {
    const TileTable& table = tables_[tile];
    for (int64_t row = 0; row < rows; row += kPickedRows) {
      const auto pick = [&](PickRows function, Range outputs) {
        if (outputs.size() > 0)
          function(table, outputs, shape_, format_, sources.from(row), targets.from(row), rows - row);
      };
      pick(pick_, {0, table.plain.begin});
      pick(pick_plain_, table.plain);
      pick(pick_, {table.plain.end, table.outputs});
    }
  }

  int64_t table_bytes() const override {
    int64_t bytes = 0;
    for (const TileTable& table : tables_)
      bytes += table.vectors.size() * kVectorBytes + table.offsets.size() * sizeof(int32_t);
    return bytes;
  }

 private:
  // Writes DistancePicks' weights in place of the high ones.
  void fill_distances(const GroupPicks& picks, TableVector& vector) const {
    for (int i = 0; i < kGroupWords; ++i) {
      const auto second = [&](int cell) { return int8_t(picks.cells[i][cell] >> 8); };
      const auto weight = int16_t(-(second(kWeights) * (1 << format_.low_bits) + second(kWeights + 1)) *
                                  (256 >> format_.low_bits));
      std::memcpy(vector.bytes + 2 * i, &weight, 2);
    }
  }

  Shape shape_;
  SumFormat format_;
  PickRows pick_, pick_plain_;
  std::vector<TileTable> tables_;
};

}  // namespace

int64_t picking_least_readable(const AxisTaps& taps, int64_t channels) {
  return (round_up(taps.width, 2) - 2) * channels + std::max<int64_t>(kGroupBytes, 2 * channels);
}

std::unique_ptr<RowStage> picking_stage(const ScalePlan& plan, size_t index, const SumFormat& general,
                                        const Columns& columns, SumFormat& totals) {
  // Every output reads the same number of taps, so those at the end of a row start earlier.
  const int64_t taps = round_up(plan.axes[kWidth].width, 2);
  std::vector<int32_t> lead(columns.first.size());
  for (const ColumnTile& tile : columns.tiles) {
    const int64_t last_start = columns.readable(tile) / columns.channels - taps;
    for (int64_t i = tile.outputs.begin; i < tile.outputs.end; ++i)
      lead[i] = int32_t(std::max<int64_t>(0, columns.first[i] - last_start));
  }
  const WeightTable weights(plan, index, general, columns.first, true, lead);
  if (weights.format().kind != SumKind::split) return nullptr;

  Shape shape{weights.pairs(), 1, 2 * columns.channels};
  for (const ColumnTile& tile : columns.tiles)
    for_each_group(weights, columns, tile, [&](int64_t, const GroupPicks& picks) {
      shape.windows = std::max(shape.windows, picks.count);
    });
  // In instructions per vector of outputs.
  const double picking = shape.pairs * (3 * shape.windows + 3) + 2;
  const double transposing = 3.5 * double(columns.size) / double(lead.size()) + 6 * shape.pairs + 8;
  if (picking > transposing) return nullptr;
  totals = weights.format();
  return std::make_unique<PickingStage>(weights, columns, shape, suits_distances(plan, index));
}

}  // namespace pyacl::cpu::PYACL_TARGET::fixed
