// The variances of a band of output rows, tap by tap, with vectors along the rows. All its windows have one
// input row in common. That row gives the pivot, so the sums of the other rows are shared as they are.
#pragma once

#include <array>

#include "cpu/pool/spread/moments.h"

namespace pyacl::cpu::PYACL_TARGET::spread {

constexpr int64_t kMostBandRows = 16;

template <class Real>
struct Band {
  struct Output {
    Range rows;
    Real share;  // 1 / its rows and slices
    Real* results;
  };

  const Real* const* lines;  // that of the first row's first slice
  int64_t row_step, slice_step, slices, count;
  Output outputs[kMostBandRows];
};

// What the bands of a tile have in common.
template <class Real>
struct Columns {
  int64_t runs, run_step;  // of neighbouring outputs, and the elements from one's first tap to the next's
  int64_t length;          // of a run: at least a vector
  int64_t taps, tap_step;
  // Where windows lack taps: 1 or 0 for each element of a line, and 1 / the taps for each output. A tap that
  // does not count repeats one that does.
  const Real *counted, *shares;
  int64_t ahead;  // the bytes from a line to one that the next band reads
  bool centres, roots;
};

// Every third lane of three vectors, in two shuffles.
template <int Phase>
constexpr int third_of_two(int lane, int lanes) {
  return (3 * lane + Phase) % (2 * lanes);
}

template <int Phase>
constexpr int third_of_last(int lane, int lanes) {
  return 3 * lane + Phase < 2 * lanes ? lane : 3 * lane + Phase - lanes;
}

// Each `Step`th element, from each of the first `Step`.
template <int Step, class Real>
PYACL_INLINE std::array<Vec<Real>, Step> load_phases(const Real* first) {
  const auto nth = [&](int i) PYACL_INLINED { return load(first + i * kLanes<Real>); };
  if constexpr (Step == 1) {
    return {nth(0)};
  } else if constexpr (Step == 3) {
    const Vec<Real> a = loaded_once(nth(0)), b = loaded_once(nth(1)), c = loaded_once(nth(2));
    return {shuffle<third_of_last<0>>(shuffle<third_of_two<0>>(a, b), c),
            shuffle<third_of_last<1>>(shuffle<third_of_two<1>>(a, b), c),
            shuffle<third_of_last<2>>(shuffle<third_of_two<2>>(a, b), c)};
  } else {
    const auto low = load_phases<Step / 2>(first),
               high = load_phases<Step / 2>(first + Step / 2 * kLanes<Real>);
    std::array<Vec<Real>, Step> phases;
    PYACL_UNROLL
    for (int i = 0; i < Step / 2; ++i) {
      const Vec<Real> a = loaded_once(low[i]), b = loaded_once(high[i]);
      phases[i] = every_second<0>(a, b), phases[i + Step / 2] = every_second<1>(a, b);
    }
    return phases;
  }
}

// A few vectors of outputs side by side. With a `Step` over 1, windows of that many elements tile the lines.
template <class Real, int Step, bool LacksTaps>
class BandStrip {
  using V = Vec<Real>;

 public:
  static constexpr int kVectors = 4;

  PYACL_INLINE BandStrip(const Band<Real>& band, const Columns<Real>& columns, int64_t run, int64_t first)
      : band_(band), columns_(columns), input_(run * columns.run_step), output_(run * columns.length) {
    each([&](int i)
             PYACL_INLINED { at_[i] = std::min(first + i * kLanes<Real>, columns.length - kLanes<Real>); });
  }

  PYACL_INLINE void write() {
    const int64_t common = band_.outputs[0].rows.end - 1;
    const Real* const line = band_.lines[common * band_.row_step] + input_;
    each([&](int i) PYACL_INLINED { pivots_[i] = load_phases<Step>(line + at_[i] * Step)[0]; });
    Sums sums{}, suffixes[kMostBandRows];
    if (columns_.centres) {
      add_row(common, sums);
      each([&](int i) PYACL_INLINED { pivots_[i] += sums.distances[i] * share(i, 1 / Real(band_.slices)); });
      sums = {};
    }
    for (int64_t output = band_.count - 1, row = common; output >= 0; --output) {
      while (row >= band_.outputs[output].rows.begin) add_row(row--, sums);
      each([&](int i) PYACL_INLINED {
        suffixes[output].distances[i] = sums.distances[i], suffixes[output].squares[i] = sums.squares[i];
      });
    }
    sums = {};
    for (int64_t output = 0, row = common + 1; output < band_.count; ++output) {
      while (row < band_.outputs[output].rows.end) add_row(row++, sums);
      Real* const results = band_.outputs[output].results + output_;
      prefetch_span<kVectors * kVectorBytes>(results + at_[0], tuning::kPrefetchFar);
      const Real of_rows = band_.outputs[output].share;
      each([&](int i) PYACL_INLINED {
        const V found = variance_of(suffixes[output].distances[i] + sums.distances[i],
                                    suffixes[output].squares[i] + sums.squares[i], share(i, of_rows));
        store(results + at_[i], columns_.roots ? sqrt(found) : found);
      });
    }
  }

 private:
  struct Sums {
    V distances[kVectors], squares[kVectors];
  };

  template <class Body>
  static PYACL_INLINE void each(const Body& body) {
    PYACL_UNROLL
    for (int i = 0; i < kVectors; ++i) body(i);
  }

  PYACL_INLINE V share(int i, Real of_rows) const {
    return LacksTaps ? load(columns_.shares + output_ + at_[i]) * of_rows : splat(of_rows * of_taps_);
  }

  PYACL_INLINE void add_row(int64_t row, Sums& sums) const {
    for (int64_t slice = 0; slice < band_.slices; ++slice) {
      const Real* const line = band_.lines[row * band_.row_step + slice * band_.slice_step];
      prefetch_span<kVectors * Step * kVectorBytes>(line + input_ + at_[0] * Step, columns_.ahead);
      for (int64_t left = Step == 1 ? columns_.taps : 1, tap = input_; left > 0;
           --left, tap += columns_.tap_step) {
        each([&](int i) PYACL_INLINED {
          const auto values = load_phases<Step>(line + tap + at_[i] * Step);
          const auto weights = LacksTaps ? load_phases<Step>(columns_.counted + tap + at_[i] * Step) : values;
          PYACL_UNROLL
          for (int phase = 0; phase < Step; ++phase) {
            const V whole = values[phase] - pivots_[i], distance = LacksTaps ? whole * weights[phase] : whole;
            sums.distances[i] += distance, sums.squares[i] = fma(distance, distance, sums.squares[i]);
          }
        });
      }
    }
  }

  const Band<Real>& band_;
  const Columns<Real>& columns_;
  const int64_t input_, output_;
  const Real of_taps_ = 1 / Real(columns_.taps);
  int64_t at_[kVectors];
  V pivots_[kVectors];
};

template <class Real, int Step, bool LacksTaps>
void write_band(const Band<Real>& band, const Columns<Real>& given) {
  using Strip = BandStrip<Real, Step, LacksTaps>;
  const Columns<Real> columns = given;  // which stores cannot change
  for (int64_t run = 0; run < columns.runs; ++run) {
    for (int64_t first = 0; first < columns.length; first += Strip::kVectors * kLanes<Real>)
      Strip(band, columns, run, first).write();
  }
}

}  // namespace pyacl::cpu::PYACL_TARGET::spread
