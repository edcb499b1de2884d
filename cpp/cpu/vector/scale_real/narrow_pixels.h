// The pass along rows whose pixels are narrower than a vector.
#pragma once

#include "cpu/vector/scale_real/lines.h"
#include "cpu/vector/shuffle_table.h"

namespace pyacl::cpu::PYACL_TARGET::real {

// Calls `body(batch)` for all the rows of `shape`.
template <class Body>
PYACL_INLINE void for_all_rows(const View& source, const View& target, const Tensor& shape, int group,
                               Body body) {
  const auto slice = [&](int64_t plane, int64_t depth) PYACL_INLINED {
    return [first = source.row<std::byte>(plane, depth, 0), stride = source.row_stride](int64_t row)
               PYACL_INLINED { return first + row * stride; };
  };
  for_row_batches(shape, {0, shape.rows()}, target, group, slice, body);
}

// Gathers each tap by a ShuffleTable. A lane without a tap gets 0 times 0, so no NaN spreads.
template <class Real>
class RowShuffler {
 public:
  RowShuffler(const ScalePlan& plan, const Tiling<Real>& tiling, std::vector<int32_t>&& slots = {})
      : table_(pieces(plan, tiling),
               {sizeof(Real), sizeof(Real), int(plan.input.inner), tiling.taps[kWidth].starts.data(),
                tiling.taps[kWidth].indices.data()},
               &slots),
        weights_(slots.size() / kLanes<Real>) {
    const SparseTaps<Real>& taps = tiling.taps[kWidth];
    for (size_t slot = 0; slot < slots.size(); ++slot)
      if (slots[slot] != ShuffleTable::kNoTap)
        weights_[slot / kLanes<Real>].lanes[slot % kLanes<Real>] = taps.weights[slots[slot]];
    if (!plan.axes[kWidth].outside.empty()) add_biases(tiling, plan.input.inner);
  }

  // `shape` is that of the target.
  PYACL_NOINLINE void run(int64_t segment, const View& source, const View& target,
                          const Tensor& shape) const {
    const Lanes *weights = weights_.data(), *biases = biases_.empty() ? nullptr : biases_.data();
    const int64_t bytes = shape.row_length() * sizeof(Real);
    const auto nothing = [](int64_t) PYACL_INLINED { return splat(-Real(0)); };
    const auto bias = [=](int64_t vector)
                          PYACL_INLINED { return biases ? biases[vector].lanes : nothing(vector); };
    const auto add = [=](Vec<Real> sum, Vec<uint8_t> values, int64_t step)
                         PYACL_INLINED { return fma(as<Real>(values), weights[step].lanes, sum); };
    for_all_rows(source, target, shape, kShuffledRows, [&](const RowBatch& rows) PYACL_INLINED {
      if (table_.reuse() == 1) return table_.template apply<0, 1>(segment, bytes, rows, bias, add);
      if (table_.loads() > 1 || biases) return table_.template apply<0, 2>(segment, bytes, rows, bias, add);
      table_.template apply<1, 2>(segment, bytes, rows, nothing, add);
    });
  }

  const ShuffleTable& table() const { return table_; }
  Vec<Real> weights(int64_t step) const { return weights_[step].lanes; }

  int64_t table_bytes() const {
    return table_.table_bytes() + int64_t((weights_.size() + biases_.size()) * sizeof(Lanes));
  }

 private:
  struct alignas(kVectorBytes) Lanes {
    Vec<Real> lanes;
  };

  static std::vector<ShuffleTable::Piece> pieces(const ScalePlan& plan, const Tiling<Real>& tiling) {
    std::vector<ShuffleTable::Piece> pieces;
    for (const Segment& segment : tiling.segments[kWidth]) {
      const int64_t pixels = segment.runs.empty() ? plan.input.size[kWidth] : segment.sources;
      pieces.push_back(
          {segment.outputs, std::max<int64_t>(pixels * plan.input.inner * sizeof(Real), kGroupBytes)});
    }
    return pieces;
  }

  void add_biases(const Tiling<Real>& tiling, int64_t inner) {
    for (const Segment& segment : tiling.segments[kWidth]) {
      const int64_t length = segment.outputs.size() * inner;
      for (int64_t vector = 0; vector * kLanes<Real> < length; ++vector) {
        const int64_t first = ShuffleTable::vector_offset(vector, length * sizeof(Real)) / sizeof(Real);
        Lanes& bias = biases_.emplace_back();
        for (int lane = 0; lane < std::min<int64_t>(kLanes<Real>, length); ++lane)
          bias.lanes[lane] = tiling.taps[kWidth].biases[segment.outputs.begin + (first + lane) / inner];
      }
    }
  }

  ShuffleTable table_;
  std::vector<Lanes> weights_, biases_;
};

PYACL_INLINE void transpose_square(Vec<float>* rows) { transpose(rows); }

// Swaps the off-diagonal corners of ever larger squares:  a0 a1, b0 b1  ->  a0 b0, a1 b1
template <int Block = 1>
PYACL_INLINE void transpose_square(Vec<double>* rows) {
  PYACL_UNROLL
  for (int i = 0; i < kLanes<double>; ++i) {
    if (i / Block % 2 != 0) continue;
    const Vec<double> a = rows[i], b = rows[i + Block];
    rows[i] = shuffle<picks::alternate<Block, 0>>(a, b);
    rows[i + Block] = shuffle<picks::alternate<Block, 1>>(a, b);
  }
  if constexpr (2 * Block < kLanes<double>) transpose_square<2 * Block>(rows);
}

// Turns rows on their side, so that a column is a cache line and the pass is one over lines:
//   a0 a1 a2 ...      a0 b0 c0 ...      A0 B0 C0 ...      A0 A1 ...
//   b0 b1 b2 ...  ->  a1 b1 c1 ...  ->  A1 B1 C1 ...  ->  B0 B1 ...
//   ...               a2 b2 c2 ...      ...               ...
template <class Real>
class Transposer {
 public:
  static constexpr int kSide = kLanes<Real>, kRows = kCacheLine / sizeof(Real);

  // `shape` is that of the target. The source is scratch, whose rows may be read to the end of a vector.
  static PYACL_NOINLINE void run(const SparseTaps<Real>& taps, const Segment& segment, const View& source,
                                 const View& target, const Tensor& shape, std::byte* scratch) {
    const int64_t source_length = segment.sources * shape.inner, pixel_bytes = shape.inner * kCacheLine;
    const Lines columns{scratch, pixel_bytes, 0};
    const Lines results{scratch + round_up(source_length, kSide) * kCacheLine, pixel_bytes, 0};
    const WeighLines<Real> weigh = line_weigher<Real>(kDTypeOf<Real>, kDTypeOf<Real>);
    for_all_rows(source, target, shape, kRows, [&](const RowBatch& rows) PYACL_INLINED {
      for (int first = 0; first < rows.count; first += kRows) {
        for (int row = 0; row < kRows; row += kSide)
          turn(rows.sources + first + row, source_length, columns.data + row * sizeof(Real));
        weigh(taps, segment.outputs, columns, results, 1, shape.inner * kRows);
        for (int row = 0; row < kRows; row += kSide)
          turn_back(results.data + row * sizeof(Real), shape.row_length(), rows.targets + first + row);
      }
    });
  }

 private:
  static PYACL_INLINE void turn(const std::byte* const* rows, int64_t length, std::byte* columns) {
    for (int64_t at = 0; at < length; at += kSide) {
      Vec<Real> square[kSide];
      PYACL_UNROLL
      for (int i = 0; i < kSide; ++i) square[i] = load_as<Vec<Real>>(rows[i] + at * sizeof(Real));
      transpose_square(square);
      PYACL_UNROLL
      for (int i = 0; i < kSide; ++i) store(columns + (at + i) * kCacheLine, square[i]);
    }
  }

  static PYACL_INLINE void turn_back(std::byte* columns, int64_t length, std::byte* const* rows) {
    for (int64_t next = 0; next < length; next += kSide) {
      const int64_t at = std::max<int64_t>(0, std::min(next, length - kSide));
      Vec<Real> square[kSide];
      PYACL_UNROLL
      for (int i = 0; i < kSide; ++i) square[i] = load_as<Vec<Real>>(columns + (at + i) * kCacheLine);
      transpose_square(square);
      PYACL_UNROLL
      for (int i = 0; i < kSide; ++i)
        store(length < kSide ? columns + i * kCacheLine : rows[i] + at * sizeof(Real), square[i]);
    }
    for (int i = 0; length < kSide && i < kSide; ++i)
      copy_few(rows[i], columns + i * kCacheLine, length * sizeof(Real));
  }
};

}  // namespace pyacl::cpu::PYACL_TARGET::real
