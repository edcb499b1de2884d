#include "cpu/scale/signal/weigher.h"

#include <cmath>

#include "cpu/scale/real/flatness.h"

namespace pyacl::cpu::PYACL_TARGET::signal {
namespace {

template <class Real>
const Real* coefficients_of(const WeightCurves& curves) {
  return reinterpret_cast<const Real*>(curves.coefficients.data());
}

template <class Real>
using IntsOf = Vec<int32_t, kLanes<Real>>;

template <class Real>
PYACL_INLINE Vec<Real> to_reals(IntsOf<Real> v) {
  if constexpr (std::is_same_v<Real, float>) {
    return convert<float>(v);
  } else {
    return to_double(v);
  }
}

// Rounds the weights of bytes to their last place, and counts the unsure ones. Others stay as they
// are.
template <class Real, bool Rounds>
class Rounder {
 public:
  explicit Rounder(const Weigher<Real>& weigher)
      : rounder_(splat(Real(0x1.8p23) * weigher.last_place)), sure_(splat(weigher.sure_distance)) {}

  PYACL_INLINE Vec<Real> operator()(Vec<Real> weight, IntsOf<Real>& unsure_sums) const {
    if constexpr (Rounds) {
      const Vec<Real> rounded = weight + rounder_ - rounder_;
      const auto is_unsure = (as<int32_t>(weight - rounded) & 0x7fffffff) > as<int32_t>(sure_);
      unsure_sums =
          kVectorBytes == 64 ? (is_unsure ? unsure_sums + 1 : unsure_sums) : unsure_sums - is_unsure;
      return rounded;
    }
    return weight;
  }

 private:
  Vec<Real> rounder_;  // so large that a sum with it has no lower places
  Vec<Real> sure_;
};

// A vector is a tap of neighbouring outputs.

// Leaves in `work`, for each vector of outputs, the indices of the 32-bit lanes that hold their first taps.
template <class Real, int Window, bool Rounds>
void weigh_across(const Weigher<Real>& weigher, const OutputBlock<Real>& scratch) {
  constexpr int lanes = kLanes<Real>;
  const OutputBlock<Real> block = scratch;
  const WeightCurves& curves = weigher.rule.curves;
  const int64_t stride = curves.stride;
  const int term_pairs = curves.terms / 2;
  const Real* const highest_term = coefficients_of<Real>(curves) + (curves.terms - 2) * stride;
  const IntsOf<Real> lowest = splat<int32_t, lanes>(curves.lowest),
                     origin = splat<int32_t, lanes>(curves.origin);
  const Vec<Real> unit = splat(Real(curves.unit)), origin_t = splat(Real(curves.origin_t));
  const bool has_rests = sizeof(Real) == 8 && weigher.rule.locate;
  const Real aligned = Real(weigher.rule.aligned_phase - curves.origin);
  const Rounder<Real, Rounds> round(weigher);
  for (int64_t i = 0; i < block.count; i += lanes) {
    const Vec<Real> offset = to_reals<Real>(max(load_as<IntsOf<Real>>(block.phases + i), lowest) - origin);
    const auto is_aligned =
        has_rests ? (offset == aligned) & (load(block.rests + i) == 0) : offset == aligned;
    const Vec<Real> t = has_rests ? fma(load(block.rests + i), unit, fma(offset, unit, origin_t))
                                  : fma(offset, unit, origin_t),
                    square = t * t;
    // Mirrored taps share the even and the odd part of a curve.
    Vec<Real> even[Window / 2], odd[Window / 2], weights[Window];
    const Real* term = highest_term;
    PYACL_UNROLL
    for (int k = 0; k < Window / 2; ++k) {
      even[k] = splat(term[k]);
      odd[k] = splat(term[stride + k]);
    }
    for (int pairs = Window == 2 ? 1 : term_pairs; pairs > 1; --pairs) {
      term -= 2 * stride;
      PYACL_UNROLL
      for (int k = 0; k < Window / 2; ++k) {
        even[k] = fma(even[k], square, splat(term[k]));
        odd[k] = fma(odd[k], square, splat(term[stride + k]));
      }
    }
    PYACL_UNROLL
    for (int k = 0; k < Window; ++k) {
      weights[k] =
          k < Window / 2 ? fma(odd[k], t, even[k]) : fma(odd[Window - 1 - k], -t, even[Window - 1 - k]);
      // A weight that only came close to 0 would let a huge neighbour through.
      if (!Rounds) weights[k] = is_aligned ? splat(Real(k == Window / 2 - 1)) : weights[k];
    }
    IntsOf<Real> unsure_sums{};
    PYACL_UNROLL
    for (int k = 0; k < Window; ++k)
      store(block.weights + i * Window + k * lanes, round(weights[k], unsure_sums));
    if (Rounds) store(block.unsure_sums + i, to_reals<Real>(unsure_sums));
    if constexpr (lanes == kInts) {
      store(block.work + i, load(block.starts + i) - block.starts[i]);
    } else {
      const Vec<int64_t> low = (load_wide<int64_t>(block.starts + i) - int64_t{block.starts[i]}) << 1;
      store(block.work + 2 * i, low | (low + 1) << 32);
    }
  }
}

template <class Real, int Window, int Loads, bool KeepsFlat>
void apply_across(const Weigher<Real>&, const OutputBlock<Real>& scratch, int64_t count, const Real* plane,
                  Real* sums) {
  constexpr int lanes = kLanes<Real>;
  const OutputBlock<Real> block = scratch;
  for (int64_t i = 0; i < count; i += lanes) {
    const Real* const first = plane + block.starts[i];
    const Ints indices = load(block.work + i * (kInts / lanes));
    const auto taps = [&](int k) PYACL_INLINED {
      return pick_lanes<Loads>(indices, [&](int v) PYACL_INLINED { return load(first + k + v * lanes); });
    };
    const auto weights = [&](int k) PYACL_INLINED { return load(block.weights + i * Window + k * lanes); };
    constexpr int kFirst = KeepsFlat ? Window / 2 - 1 : 0;
    const Vec<Real> pivot = taps(kFirst);
    Vec<Real> sum = KeepsFlat ? pivot : pivot * weights(0);
    PYACL_UNROLL
    for (int k = 0; k < Window; ++k) {
      if (k != kFirst)
        sum = KeepsFlat ? real::add_distance(sum, pivot, taps(k), weights(k)) : fma(taps(k), weights(k), sum);
    }
    store(sums + i, sum);
  }
}

// A vector is runs of neighbouring taps.

// Within each group of four lanes:  a0 a1 a2 a3, b0 b1 b2 b3  ->  a0 a2 b0 b2  or  a1 a3 b1 b3
template <int Phase>
constexpr int unzip_in_fours(int lane, int lanes) {
  return lane / 4 * 4 + lane % 2 * 2 + Phase + lane % 4 / 2 * lanes;
}

// The sum of each output's run. No lane leaves its 16 bytes until the last steps of a long one.
template <int Run, int Width = 1, class V>
PYACL_INLINE V sum_rows(V* rows) {
  constexpr int count = Run / Width / 2;
  PYACL_UNROLL
  for (int i = 0; i < count; ++i) {
    // As floats, which x86 shuffles from two vectors in one step.
    using Moved = Vec<std::conditional_t<sizeof(Lane<V>) == 4, float, double>>;
    const Moved a = Moved(rows[2 * i]), b = Moved(rows[2 * i + 1]);
    if constexpr (sizeof(Lane<V>) == 4 && Width < 4) {
      rows[i] = V(shuffle<unzip_in_fours<0>>(a, b)) + V(shuffle<unzip_in_fours<1>>(a, b));
    } else {
      rows[i] = V(shuffle<picks::alternate<Width, 0>>(a, b)) + V(shuffle<picks::alternate<Width, 1>>(a, b));
    }
  }
  if constexpr (count > 1) return sum_rows<Run, 2 * Width>(rows);
  return rows[0];
}

// Leaves in `work` where each output's cell has its coefficients, and in `offsets` their variable.
template <class Real>
void find_cells(const Polyphase& rule, const OutputBlock<Real> block) {
  const int shift = rule.curves.shift;
  const Real unit = Real(rule.curves.unit);
  const int32_t cell_size = int32_t(rule.curves.terms * rule.curves.stride);
  const int32_t *const knots = rule.knots.data(), *const end = knots + rule.knots.size();
  for (int64_t i = 0; i < block.count; i += kInts) {
    const Ints phases = load(block.phases + i);
    Ints cells = phases >> shift, firsts = cells << shift;
    for (const int32_t* knot = knots; knot != end; ++knot) {
      const Ints is_ahead = *knot > phases;
      cells += is_ahead;
      firsts = max(firsts, ~is_ahead & *knot);
    }
    store(block.work + i, (cells + int32_t(end - knots)) * cell_size);
    int32_t offsets[kInts];
    store(offsets, phases - firsts);
    PYACL_UNROLL
    for (int j = 0; j < kInts; j += kLanes<Real>) {
      const Vec<Real> whole = to_reals<Real>(load_as<IntsOf<Real>>(offsets + j));
      store(block.offsets + i + j,
            (sizeof(Real) == 8 && rule.locate ? whole + load(block.rests + i + j) : whole) * unit);
    }
  }
}

template <class Real, int Run, int Terms, bool Rounds>
void weigh_along(const Weigher<Real>& weigher, const OutputBlock<Real>& scratch) {
  constexpr int lanes = kLanes<Real>;
  const OutputBlock<Real> block = scratch;
  find_cells(weigher.rule, block);
  const WeightCurves& curves = weigher.rule.curves;
  const int64_t stride = curves.stride, places = weigher.places;
  const Real* const coefficients = coefficients_of<Real>(curves);
  const Rounder<Real, Rounds> round(weigher);
  Real* target = block.weights;
  for (int64_t i = 0; i < block.count; i += lanes) {
    IntsOf<Real> unsure_sums[Run] = {};
    for (int64_t k = 0; k < places; k += Run) {
      PYACL_UNROLL
      for (int j = 0; j < Run; ++j, target += lanes) {
        const auto load_term = [&](int d) PYACL_INLINED {
          return Runs<Real, Run>::load_row(coefficients + k + d * stride, block.work + i, j);
        };
        Vec<Real> weights = load_term(Terms - 1);
        PYACL_UNROLL
        for (int d = Terms - 2; d >= 0; --d)
          weights = fma(weights, Runs<Real, Run>::spread_row(block.offsets + i, j), load_term(d));
        store(target, round(weights, unsure_sums[j]));
      }
    }
    if constexpr (Rounds) store(block.unsure_sums + i, to_reals<Real>(sum_rows<Run>(unsure_sums)));
  }
}

template <class Real, int Run, bool KeepsFlat>
void apply_along(const Weigher<Real>& weigher, const OutputBlock<Real>& scratch, int64_t count,
                 const Real* plane, Real* sums) {
  constexpr int lanes = kLanes<Real>, chunk = Weigher<Real>::kChunkVectors * Run;
  const OutputBlock<Real> block = scratch;
  const int64_t places = weigher.places;
  const Real *weights = block.weights, *const middles = plane + weigher.rule.window / 2 - 1;
  for (int64_t i = 0; i < count; i += lanes) {
    Vec<Real> pivots{};
    if constexpr (KeepsFlat) {
      PYACL_UNROLL
      for (int j = 0; j < lanes; ++j) pivots[j] = middles[block.starts[i + j]];
    }
    const auto taps = [&](int j, int64_t k) PYACL_INLINED {
      const Vec<Real> values = Runs<Real, Run>::load_row(plane + k, block.starts + i, j);
      if constexpr (!KeepsFlat) return values;
      if constexpr (Run == lanes) return splat(middles[block.starts[i + j]]) - values;
      return Runs<Real, Run>::spread_row(reinterpret_cast<const Real*>(&pivots), j) - values;
    };
    Vec<Real> total{};
    for (int64_t k = 0; k < places;) {
      const int64_t end = std::min(k + chunk, places);
      Vec<Real> rows[Run];
      PYACL_UNROLL
      for (int j = 0; j < Run; ++j, weights += lanes) rows[j] = taps(j, k) * load(weights);
      for (k += Run; k < end; k += Run) {
        PYACL_UNROLL
        for (int j = 0; j < Run; ++j, weights += lanes) rows[j] = fma(taps(j, k), load(weights), rows[j]);
      }
      total += sum_rows<Run>(rows);
    }
    store(sums + i, KeepsFlat ? pivots - total : total);
  }
}

// Rounds each output's weights in turn, each with the error of the last. That moves up to a whole level's
// difference between two taps where Rounder moves half, and the errors of the curves add up.
template <int Run>
void round_with_carries(const Weigher<float>& weigher, const OutputBlock<float>& block) {
  constexpr int lanes = kLanes<float>;
  const float error = float(weigher.rule.window * weigher.rule.curves.error);
  const float rounder = 0x1.8p23f * weigher.last_place, tap_error = float(weigher.rule.curves.error);
  const float doubt = 2 * std::ceil(error / weigher.last_place + 0.5f);
  // However the carries fall, each way of rounding stays within a last place of its own weight.
  const float most = error / weigher.last_place + 2 * float(weigher.rule.window);
  for (int64_t i = 0; i < block.count; i += lanes) {
    Vec<float> carried{}, unsure_sums{};
    float sure = weigher.last_place / 2;
    for (int64_t k = 0; k < weigher.places; k += Run) {
      float* const weights = block.weights + i * weigher.places + k * lanes;
      Vec<float> taps[Run];
      std::memcpy(taps, weights, sizeof taps);
      if constexpr (Run > 1) Runs<float, Run>::transpose_rows(taps);
      PYACL_UNROLL
      for (Vec<float>& tap : taps) {
        carried += tap;
        tap = carried + rounder - rounder;
        carried -= tap;
        sure -= tap_error;
        unsure_sums += max(carried, -carried) >= sure ? splat(doubt) : Vec<float>{};
      }
      if constexpr (Run > 1) Runs<float, Run>::transpose_rows(taps);
      std::memcpy(weights, taps, sizeof taps);
    }
    store(block.unsure_sums + i, min(unsure_sums, splat(most)));
  }
}

}  // namespace

template <class Real>
Weigher<Real>::Weigher(const SignalAxis& ruled, int bits, bool carries, bool keeps_flat)
    : rule(ruled.phases()),
      stepper(ruled),
      run(rule.curves.is_single                    ? 1
          : rule.curves.stride % kLanes<Real> != 0 ? kShortRun
                                                   : kLanes<Real>),
      places(round_up(rule.window, run)),
      reach(rule.curves.is_single ? rule.window + 2 * kLanes<Real> : places),
      last_place(Real(std::ldexp(1.0, -bits))),
      sure_distance(Real(last_place / 2 - rule.curves.error)) {
  constexpr bool kMayRound = std::is_same_v<Real, float>;
  assert(rule.curves.is_double != kMayRound && (kMayRound || bits == 0));
  if constexpr (kMayRound) {
    if (carries)
      round_ = run == 1           ? round_with_carries<1>
               : run == kShortRun ? round_with_carries<kShortRun>
                                  : round_with_carries<kLanes<float>>;
  }
  const bool rounds = bits > 0 && !carries;
  if (!rule.curves.is_single) {
    with_run([&](auto length) {
      constexpr int kLine = WeightCurves::kLineTerms, kCurve = kMayRound ? kLine : WeightCurves::kDoubleTerms;
      constexpr int kRun = decltype(length)::value;
      weigh_ = rounds                       ? weigh_along<Real, kRun, kLine, kMayRound>
               : rule.curves.terms == kLine ? weigh_along<Real, kRun, kLine, false>
                                            : weigh_along<Real, kRun, kCurve, false>;
      apply_ = keeps_flat ? apply_along<Real, kRun, true> : apply_along<Real, kRun, false>;
    });
    return;
  }
  const auto choose = [&](auto window) {
    constexpr int kWindow = decltype(window)::value;
    weigh_ = rounds ? weigh_across<Real, kWindow, kMayRound> : weigh_across<Real, kWindow, false>;
    if (rule.widest_step() <= 1) {
      apply_ = keeps_flat ? apply_across<Real, kWindow, 1, true> : apply_across<Real, kWindow, 1, false>;
    } else {
      apply_ = keeps_flat ? apply_across<Real, kWindow, 2, true> : apply_across<Real, kWindow, 2, false>;
    }
  };
  if (rule.window == 2) choose(std::integral_constant<int, 2>{});
  if (rule.window == 4) choose(std::integral_constant<int, 4>{});
  if (rule.window == 6) choose(std::integral_constant<int, 6>{});
  if (rule.window == 8) choose(std::integral_constant<int, 8>{});
}

template <class Real>
void Weigher<Real>::prepare(int64_t first, const OutputBlock<Real>& block) const {
  stepper.locate(first, block.count, block.starts, block.phases, block.rests);
  weigh_(*this, block);
  if (round_) round_(*this, block);
}

template class Weigher<float>;
template class Weigher<double>;

}  // namespace pyacl::cpu::PYACL_TARGET::signal
