#include "cpu/scale/real/bilinear.h"

namespace pyacl::cpu::PYACL_TARGET::real {
namespace {

constexpr int kColumns = std::max(kLineVectors, 2);

// One vector of a row: two steps, from `Span` narrow windows.
template <class Real, class From, int Span, Flatness How>
struct Column {
  static constexpr bool kIsWide = Span == 2 && kHasWholeWindows;
  static constexpr int kLoads = kIsWide ? 1 : Span;
  using Taps = HeldWindow<kIsWide ? Windows::wide : Windows::narrow>;
  int64_t offset;
  int64_t windows[kLoads][kGroups];
  Vec<uint8_t> picks[2];
  Vec<Real> weights[2];

  PYACL_INLINE void read_table(const RowShuffler<Real>& shuffler, int64_t vector) {
    PYACL_UNROLL
    for (int k = 0; k < kLoads * kGroups; ++k)
      windows[k / kGroups][k % kGroups] = shuffler.table().windows(vector * kLoads)[k];
    PYACL_UNROLL
    for (int step = 0; step < 2; ++step) {
      picks[step] = shuffler.table().picks(2 * vector + step);
      weights[step] = shuffler.weights(2 * vector + step);
    }
  }

  PYACL_INLINE Vec<Real> weigh(const std::byte* row) const {
    const Taps first = Taps::template at<From>(row, windows[0]),
               second = kLoads == 1 ? first : Taps::template at<From>(row, windows[kLoads - 1]);
    return blend_two<How>(as<Real>(first(picks[0])), as<Real>(second(picks[1])), weights[0], weights[1]);
  }
};

// The processor cannot foresee a walk down columns, so the next band is prefetched, in the order of its
// bytes.
template <int Bytes>
struct Prefetcher {
  const std::byte* base;
  int64_t offset, step;

  PYACL_INLINE void next() {
    prefetch_span<Bytes>(base, offset);
    offset += step;
  }
};

}  // namespace

template <class Real>
bool Bilinear<Real>::takes(const ShuffleTable& table) {
  if (table.loads() * table.reuse() != 2) return false;
  return kHasWholeWindows ? table.loads() == 1 : !table.is_wide();
}

template <class Real>
Bilinear<Real>::Bilinear(const ScalePlan& plan, const SparseTaps<Real>& taps,
                         const RowShuffler<Real>& shuffler, bool is_first)
    : shuffler_(shuffler), rows_(plan.output.size[kHeight]) {
  for (size_t i = 0; i < rows_.size(); ++i) {
    const int32_t first = taps.starts[i], last = taps.starts[i + 1] - 1;
    Row& row =
        rows_[i] = {{taps.indices[first], taps.indices[last]}, {taps.weights[first], taps.weights[last]}};
    const int32_t* held = rows_[i - (i > 0)].sources;
    if (row.is_single() || row.sources[0] == held[1]) row.fresh = 1;
    if (row.sources[1] == held[1] && (row.is_single() || row.sources[0] == held[0])) row.fresh = 0;
  }
  const auto weighs = [](const Row& row, Real upper) {
    return row.weights[0] == upper && row.weights[1] == 1 - upper;
  };
  for (int64_t i = int64_t(rows_.size()) - 2; i >= 0; --i) {
    if (!weighs(rows_[i], 0.75) || !weighs(rows_[i + 1], 0.25) || rows_[i + 1].fresh) continue;
    const Row& next = rows_[std::min<size_t>(i + 2, rows_.size() - 1)];
    const bool goes_on = next.fresh == 1 && next.sources[1] == rows_[i].sources[1] + 1;
    rows_[i].doubled_pairs = 1 + (goes_on ? next.doubled_pairs : 0);
  }
  const bool loads_once = shuffler.table().loads() == 1 && !shuffler.table().is_wide();
  with_type(plan.output.dtype, [&](auto tag) {
    using To = typename decltype(tag)::type;
    if constexpr (std::is_same_v<To, Real>) {
      quick_ = band_runner<To, To, Flatness::differences>(loads_once);
      comparing_ = band_runner<To, To, Flatness::compared>(loads_once);
    } else if constexpr (sizeof(To) == 2 && sizeof(Real) == 4) {
      using Input = std::conditional_t<kHasWholeWindows, To, Real>;
      quick_ = is_first ? band_runner<Input, To, Flatness::rounded>(loads_once)
                        : band_runner<Real, To, Flatness::rounded>(loads_once);
    }
  });
}

template <class Real>
void Bilinear<Real>::run(Range rows, int64_t column_segment, const View& source, const View& target,
                         const Tensor& shape, Flatness flatness) const {
  const RunBand run_band = flatness == Flatness::compared ? comparing_ : quick_;
  // Rows that are a multiple of 2048 bytes apart compete for two sets of the cache.
  const int64_t most =
      std::clamp<int64_t>(tuning::kL1Bytes / shape.row_bytes(), target.row_stride % 2048 ? 16 : 8, 64);
  const int64_t step = ceil_div(rows.size(), ceil_div(rows.size(), most));
  for (int64_t plane = 0; plane < shape.outer; ++plane) {
    for (int64_t depth = 0; depth < shape.size[kDepth]; ++depth) {
      for (int64_t row = rows.begin; row < rows.end; row += step) {
        (this->*run_band)({&rows_[row], rows_.data() + std::min(row + step, rows.end),
                           source.row<std::byte>(plane, depth, 0),
                           target.row<std::byte>(plane, depth, row - rows.begin), source.row_stride,
                           target.row_stride, shuffler_.table().first_vector(column_segment),
                           shape.row_length()});
      }
    }
  }
}

template <class Real>
template <class From, class To, int Span, Flatness How>
void Bilinear<Real>::run_band(const Band& band) const {
  constexpr int kLineBytes = kColumns * kLanes<Real> * sizeof(To);
  assert(band.length >= kLanes<Real> && band.begin < band.end);
  const std::byte* const source = band.source;
  const int64_t source_stride = band.source_stride, target_stride = band.target_stride;
  const int64_t vectors = ceil_div(band.length, kLanes<Real>);
  const Row* const end = band.end;
  Prefetcher<kLineBytes> next_target{band.target, (end - band.begin) * target_stride, kLineBytes};
  constexpr int kSourceBytes = kColumns * kLanes<Real> * sizeof(From);
  Prefetcher<kSourceBytes> next_source{source, (end[-1].sources[1] + 1) * source_stride,
                                       kSourceBytes / (kHasWholeWindows ? 2 : 3 - Span)};

  for (int64_t first = 0; first < vectors; first += kColumns) {
    Column<Real, From, Span, How> columns[kColumns];
    PYACL_UNROLL
    for (int i = 0; i < kColumns; ++i) {
      const int64_t vector = std::min(first + i, vectors - 1);
      columns[i].offset = std::min(vector * kLanes<Real>, band.length - kLanes<Real>);
      columns[i].read_table(shuffler_, band.first_vector + vector);
    }
    const bool are_adjacent = (first + kColumns) * kLanes<Real> <= band.length;
    Vec<Real> upper[kColumns], lower[kColumns]{};
    const Row* row = band.begin;
    std::byte* target = band.target;
    const auto line = [&](int tap) PYACL_INLINED { return source + row->sources[tap] * source_stride; };
    const auto advance = [&](const std::byte* next) PYACL_INLINED {
      next_source.next();
      PYACL_UNROLL
      for (int i = 0; i < kColumns; ++i) {
        upper[i] = lower[i];
        lower[i] = columns[i].weigh(next);
      }
    };
    const auto write = [&](auto result) PYACL_INLINED {
      next_target.next();
      To* const results = reinterpret_cast<To*>(target);
      if (std::is_integral_v<To> && are_adjacent) {
        PYACL_UNROLL
        for (int i = 0; i < kColumns; i += 2)
          store_reals(results + columns[i].offset, result(i), result(i + 1));
      } else {
        PYACL_UNROLL
        for (int i = 0; i < kColumns; ++i) store_real(results + columns[i].offset, result(i));
      }
      target += target_stride;
    };
    const auto blend = [&](Real upper_weight, Real lower_weight) PYACL_INLINED {
      write([&](int i) PYACL_INLINED {
        return blend_two<How>(upper[i], lower[i], splat(upper_weight), splat(lower_weight));
      });
    };

    advance(line(0));
    for (int fresh = !row->is_single();; fresh = row->fresh) {
      if (Span == 1 && fresh == 1 && row->doubled_pairs && row + 1 < end) {
        const int64_t pairs = std::min<int64_t>(row->doubled_pairs, uint64_t(end - row) / 2);
        const std::byte* next = line(1);
        for (int64_t pair = 0; pair < pairs; ++pair, next += source_stride)
          advance(next), blend(0.75, 0.25), blend(0.25, 0.75);
        row += 2 * pairs;
      } else {
        if (__builtin_expect(fresh == 2, false)) advance(line(0));
        if (fresh) advance(line(1));
        if (__builtin_expect(row->is_single(), false)) {
          write([&](int i) PYACL_INLINED { return lower[i] * row->weights[1]; });
        } else {
          blend(row->weights[0], row->weights[1]);
        }
        ++row;
      }
      if (row == end) break;
    }
  }
}

template class Bilinear<float>;
template class Bilinear<double>;

}  // namespace pyacl::cpu::PYACL_TARGET::real
