// The pass along rows whose pixels are narrower than a vector.
#pragma once

#include "cpu/common/shuffle_table.h"
#include "cpu/scale/real/moves.h"
#include "cpu/scale/real/strided_view.h"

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
      : table_(table_segments(plan, tiling),
               {sizeof(Real), sizeof(Real), int(plan.input.inner), tiling.taps[kWidth].starts.data(),
                tiling.taps[kWidth].indices.data(), kHasWholeWindows},
               &slots),
        weights_(slots.size() / kLanes<Real>),
        border_value_(Real(plan.border_value)) {
    with_type(plan.input.dtype, [&](auto tag) {
      using T = typename decltype(tag)::type;
      if constexpr (kHasWholeWindows && sizeof(T) == 2 && sizeof(Real) == 4) {
        if (tiling.stages.front().kind == StageKind::shuffle) run_ = &RowShuffler::run_from<T>;
      }
    });
    const SparseTaps<Real>& taps = tiling.taps[kWidth];
    for (size_t slot = 0; slot < slots.size(); ++slot)
      if (slots[slot] != ShuffleTable::kNoTap)
        weights_[slot / kLanes<Real>].lanes[slot % kLanes<Real>] = taps.weights[slots[slot]];
    const size_t vector_slots = size_t(table_.loads()) * table_.reuse() * kLanes<Real>;
    for (size_t first = 0; first < slots.size(); first += vector_slots)
      starts_in_step_ &= std::count(&slots[first], &slots[first] + kLanes<Real>, ShuffleTable::kNoTap) == 0;
    if (!plan.axes[kWidth].outside.empty()) add_biases(tiling, plan.input.inner);
  }

  // `shape` is that of the target.
  void run(int64_t segment, const View& source, const View& target, const Tensor& shape,
           Flatness flatness) const {
    (this->*run_)(segment, source, target, shape, flatness);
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

  struct PlainSum {
    Vec<Real> sum;
    bool is_empty = false;

    PYACL_INLINE PlainSum plus(Vec<Real> values, Vec<Real> weights) const {
      return {is_empty ? values * weights : fma(values, weights, sum)};
    }
    PYACL_INLINE Vec<Real> result() const { return sum; }
  };

  // From the taps of the first step.
  struct DistanceSum {
    Vec<Real> sum{}, pivot{};
    bool has_pivot = false;

    PYACL_INLINE DistanceSum plus(Vec<Real> values, Vec<Real> weights) const {
      if (!has_pivot) return {values, values, true};
      return {add_distance(sum, pivot, values, weights), pivot, true};
    }

    PYACL_INLINE Vec<Real> result() const { return sum; }
  };

  // The taps are all equal if each bit that is set in any is set in all.
  struct FlatSum {
    Vec<Real> sum;
    Mask<Real> in_any, in_all;

    static PYACL_INLINE FlatSum from(Vec<Real> bias, Vec<Real> border_value) {
      const Mask<Real> lacks_border = same(bias, splat(-Real(0))), border = Mask<Real>(border_value);
      return {bias, border & ~lacks_border, border | lacks_border};
    }

    PYACL_INLINE FlatSum plus(Vec<Real> values, Vec<Real> weights) const {
      return {fma(values, weights, sum), in_any | Mask<Real>(values),
              in_all & (Mask<Real>(values) | same(weights, Vec<Real>{}))};
    }

    PYACL_INLINE Vec<Real> result() const { return choose(in_any == in_all, Vec<Real>(in_any), sum); }
  };

  // A lane with a single tap has a weight of 1, and needs no help.
  struct TwoStepSum {
    Vec<Real> sum, before, last;

    PYACL_INLINE TwoStepSum plus(Vec<Real> values, Vec<Real> weights) const {
      return {fma(values, weights, sum), last, values};
    }
    PYACL_INLINE Vec<Real> result() const { return choose(same(before, last), last, sum); }
  };

  template <class From>
  void run_from(int64_t segment, const View& source, const View& target, const Tensor& shape,
                Flatness flatness) const {
    const Lanes *weights = weights_.data(), *biases = biases_.empty() ? nullptr : biases_.data();
    const int64_t bytes = shape.row_length() * sizeof(Real);
    const Vec<Real> border_value = splat(border_value_);
    const auto bias = [=](int64_t vector)
                          PYACL_INLINED { return biases ? biases[vector].lanes : splat(-Real(0)); };
    const auto plain = [=](int64_t vector) PYACL_INLINED { return PlainSum{bias(vector)}; };
    const auto flat = [=](int64_t vector) PYACL_INLINED { return FlatSum::from(bias(vector), border_value); };
    const auto plain_two = [](int64_t) PYACL_INLINED { return PlainSum{{}, true}; };
    const auto flat_two = [](int64_t) PYACL_INLINED { return TwoStepSum{splat(-Real(0)), {}, {}}; };
    const auto distances = [](int64_t) PYACL_INLINED { return DistanceSum{}; };
    const auto add = [=](auto sum, Vec<uint8_t> values, int64_t step)
                         PYACL_INLINED { return sum.plus(as<Real>(values), weights[step].lanes); };
    const auto finish = [](auto sum) PYACL_INLINED { return sum.result(); };
    const bool has_two_steps = table_.loads() * table_.reuse() == 2 && !biases, reuses = table_.reuse() == 2;
    for_all_rows(source, target, shape, kShuffledRows, [&](const RowBatch& rows) PYACL_INLINED {
      const auto apply_to = [&](auto is_wide, auto start, auto start_two) PYACL_INLINED {
        constexpr Windows kKind = is_wide ? Windows::wide : Windows::narrow;
        if (has_two_steps && reuses)
          return table_.template apply<1, 2, 1, kKind, From>(segment, bytes, rows, start_two, add, finish);
        if constexpr (kHasWholeWindows) {
          table_.template apply<0, 0, 1, kKind, From>(segment, bytes, rows, start, add, finish);
        } else {
          if (has_two_steps)
            return table_.template apply<2, 1, 1, kKind, From>(segment, bytes, rows, start_two, add, finish);
          if (reuses)
            return table_.template apply<0, 2, 1, kKind, From>(segment, bytes, rows, start, add, finish);
          table_.template apply<0, 1, 1, kKind, From>(segment, bytes, rows, start, add, finish);
        }
      };
      const auto apply = [&](auto... starts) PYACL_INLINED {
        table_.is_wide() ? apply_to(std::bool_constant<kHasWideWindows>{}, starts...)
                         : apply_to(std::false_type{}, starts...);
      };
      if (flatness == Flatness::rounded || std::is_integral_v<From>) return apply(plain, plain_two);
      if (flatness == Flatness::compared || sizeof(From) == 2 || !starts_in_step_ || biases)
        return apply(flat, flat_two);
      apply(distances, distances);
    });
  }

  static std::vector<ShuffleTable::Segment> table_segments(const ScalePlan& plan,
                                                           const Tiling<Real>& tiling) {
    std::vector<ShuffleTable::Segment> segments;
    for (const Segment& segment : tiling.segments[kWidth]) {
      const int64_t pixels = segment.runs.empty() ? plan.input.size[kWidth] : segment.sources;
      const int64_t least =
          segment.runs.empty() ? kNarrowWindowBytes : kWidestWindowBytes;  // scratch has room
      segments.push_back(
          {segment.outputs, std::max<int64_t>(pixels * plan.input.inner * sizeof(Real), least)});
    }
    return segments;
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
  Real border_value_;
  decltype(&RowShuffler::run) run_ = &RowShuffler::run_from<Real>;
  bool starts_in_step_ = true;  // whether the first step gives every lane a tap
};

// Transposes rows, so that a column is a cache line and the pass is one over lines.
template <class Real>
class Transposer {
 public:
  Transposer(const ScalePlan& plan, const Tiling<Real>& tiling)
      : taps_(tiling.taps[kWidth]),
        requant_(plan.requant),
        reads_input_(tiling.stages.front().kind == StageKind::transpose),
        writes_output_(tiling.stages.back().kind == StageKind::transpose),
        source_moves_(moves_of<Real>(reads_input_ ? plan.input.dtype : kDTypeOf<Real>)),
        target_moves_(moves_of<Real>(writes_output_ ? plan.output.dtype : kDTypeOf<Real>)) {}

  // `shape` is that of the target.
  PYACL_NOINLINE void run(const Segment& segment, const StridedView& source, const StridedView& target,
                          const Tensor& shape, Flatness flatness, std::byte* scratch) const {
    const int64_t inner = shape.inner, pixel_bytes = inner * kCacheLine;
    const LineArray columns{scratch, pixel_bytes, 0},
        results{scratch + segment.sources * pixel_bytes, pixel_bytes, 0};
    const Run joined{0, segment.sources, 0}, *const runs = reads_input_ ? segment.runs.data() : &joined;
    const size_t run_count = reads_input_ ? segment.runs.size() : 1;
    const int64_t source_ahead = reads_input_ ? kRows * source.row_stride : 0;
    const int64_t target_ahead = writes_output_ ? kRows * target.row_stride : 0;
    for_all_rows(source, target, shape, kRows, [&](const RowBatch& rows) PYACL_INLINED {
      for (int first = 0; first < rows.count; first += kRows) {
        for (const Run* run = runs; run < runs + run_count; ++run) {
          const RowsToTranspose sources{rows.sources + first, kRows, run->begin * source.pixel_stride,
                                        run->size * inner, source_ahead};
          source_moves_.to_columns(sources, columns.data + run->position * pixel_bytes);
        }
        weigh_(taps_, segment.outputs, columns, results, 1, inner * kRows, flatness);
        const RowsToTranspose targets{rows.targets + first, kRows, 0, shape.row_length(), target_ahead};
        target_moves_.to_rows(results.data, targets, requant_);
      }
    });
  }

 private:
  static constexpr int kRows = kCacheLine / sizeof(Real);

  const SparseTaps<Real>& taps_;
  const Requant requant_;
  const bool reads_input_, writes_output_;
  const Moves source_moves_, target_moves_;
  const WeighLines<Real> weigh_ = line_weigher<Real>(kDTypeOf<Real>, kDTypeOf<Real>);
};

}  // namespace pyacl::cpu::PYACL_TARGET::real
