// The pass along rows whose pixels are narrower than a vector.
#pragma once

#include "cpu/kernels/scale_real/lines.h"
#include "cpu/kernels/shuffle_table.h"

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

// Turns kLanes rows on their side, so that a column is a vector and the pass is one over lines:
//   a0 a1 a2 ...      a0 b0 c0 d0      A0 B0 C0 D0      A0 A1 ...
//   b0 b1 b2 ...  ->  a1 b1 c1 d1  ->  A1 B1 C1 D1  ->  B0 B1 ...
//   ...               a2 b2 c2 d2      ...              ...
// The source is scratch, whose rows may be read to the end of a vector.
template <class Real>
PYACL_NOINLINE void weigh_transposed(const SparseTaps<Real>& taps, const Segment& segment,
                                     WeighLines<Real> weigh, const View& source, const View& target,
                                     const Tensor& shape, std::byte* scratch) {
  constexpr int kSide = kLanes<Real>;
  const int64_t source_length = segment.sources * shape.inner, length = shape.row_length();
  std::byte* const columns = scratch;
  std::byte* const results = scratch + round_up(source_length, kSide) * kVectorBytes;
  const int64_t pixel_bytes = shape.inner * kVectorBytes;
  const auto weigh_rows = [&](const std::byte* const* sources, std::byte* const* targets) PYACL_INLINED {
    Vec<Real> square[kSide];
    for (int64_t at = 0; at < source_length; at += kSide) {
      PYACL_UNROLL
      for (int i = 0; i < kSide; ++i) square[i] = load_as<Vec<Real>>(sources[i] + at * sizeof(Real));
      transpose_square(square);
      PYACL_UNROLL
      for (int i = 0; i < kSide; ++i) store(columns + (at + i) * kVectorBytes, square[i]);
    }
    weigh(taps, segment.outputs, {columns, pixel_bytes, 0}, {results, pixel_bytes, 0}, 1,
          shape.inner * kSide);
    for (int64_t next = 0; next < length; next += kSide) {
      const int64_t at = std::max<int64_t>(0, std::min(next, length - kSide));
      PYACL_UNROLL
      for (int i = 0; i < kSide; ++i) square[i] = load_as<Vec<Real>>(results + (at + i) * kVectorBytes);
      transpose_square(square);
      if (length < kSide) {
        PYACL_UNROLL
        for (int i = 0; i < kSide; ++i) store(results + i * kVectorBytes, square[i]);
        for (int i = 0; i < kSide; ++i)
          copy_few(targets[i], results + i * kVectorBytes, length * sizeof(Real));
      } else {
        PYACL_UNROLL
        for (int i = 0; i < kSide; ++i) store(targets[i] + at * sizeof(Real), square[i]);
      }
    }
  };
  for_all_rows(source, target, shape, kSide, [&](const RowBatch& rows) PYACL_INLINED {
    for (int row = 0; row < rows.count; row += kSide) weigh_rows(rows.sources + row, rows.targets + row);
  });
}

}  // namespace pyacl::cpu::PYACL_TARGET::real
