// Sums of floats, for converting.h. Where taps may be missing, an element has a second lane, which counts.
#include "cpu/pool/reductions/converting.h"
#include "cpu/runtime/float_state.h"
#include "cpu/scale/real/elements.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

template <class T, class V>
PYACL_INLINE V square_of(V values) {
  if constexpr (std::is_same_v<T, double>)
    return fma(values, values, min(max(values, -values), splat(kLeastSquare)));
  return values * values;
}

template <class T, class Real>
struct Reals {
  using Item = T;
  using Join = Sum<Real>;
  bool squares;

  explicit Reals(const Constants& constants) : squares(constants.squares) {}

  PYACL_INLINE Vec<Real> read(const T* items) const {
    const Vec<Real> values = real::load_real<T, Real>(items);
    return squares ? square_of<T>(values) : values;
  }
};

// What marks a missing tap. Only the commonest readers have one of their own for each.
enum class Marker { nan, number, either };

constexpr int each_twice(int lane, int) { return lane / 2; }
constexpr int odd_from_second(int lane, int lanes) { return lane + lane % 2 * lanes; }

// a NaN c  ->  a 1 0 0 c 1
template <class T, class Real, Marker Kind>
struct CountedReals {
  using Item = std::make_unsigned_t<SignedOfSize<sizeof(T) / 2>>;
  using Join = Sum<Real>;
  using V = Vec<Real>;
  using Bits = Vec<SignedOfSize<sizeof(Real)>>;
  V marker;
  bool squares;

  explicit CountedReals(const Constants& constants)
      : marker(splat(Real(Element{constants.marker}.as<T>()))), squares(constants.squares) {}

  PYACL_INLINE Bits are_valid(V values) const {
    if (Kind != Marker::either) return Kind == Marker::nan ? values == values : values != marker;
    return (values != marker) & ((values == values) | (marker == marker));
  }

  PYACL_INLINE V read(const Item* items) const {
    V values;
    if constexpr (std::is_same_v<T, Real>) {
      values = load_lower_half<V>(items);
    } else {
      values = real::load_real<T, Real>(
          real::Padded(reinterpret_cast<const T*>(items), kLanes<Real> / 2).elements);
    }
    values = shuffle<each_twice>(values, values);
    values = V(Bits(shuffle<odd_from_second>(values, splat(Real(1)))) & are_valid(values));
    return squares ? square_of<T>(values) : values;
  }

  // Sums and counts stay apart until the end.
  PYACL_INLINE bool join_taps(const std::byte* source, const int64_t* tap, const int64_t* end,
                              V* totals) const {
    V sums[2] = {};
    Bits present[2] = {};
    for (; tap != end; ++tap) {
      PYACL_UNROLL
      for (int j = 0; j < 2; ++j) {
        V values = real::load_real<T, Real>(reinterpret_cast<const T*>(source + *tap) + j * kLanes<Real>);
        const Bits is_valid = are_valid(values);
        values = V(Bits(values) & is_valid);
        sums[j] += squares ? square_of<T>(values) : values;
        present[j] -= is_valid;
      }
    }
    PYACL_UNROLL
    for (int j = 0; j < 2; ++j) {
      V counts;
      if constexpr (sizeof(Real) == 4) counts = convert<float>(present[j]);
      if constexpr (sizeof(Real) == 8) counts = V(as<uint64_t>(present[j]) | kBitsOfTwoToThe52) - 0x1p52;
      totals[2 * j] += zip<0>(sums[j], counts);
      totals[2 * j + 1] += zip<1>(sums[j], counts);
    }
    return true;
  }
};

template <class T, class Real>
Reduction reader_of(const PoolPlan& plan) {
  Constants constants = constants_for(plan);
  if (!plan.nodata) return converting_reduction<Reals<T, Real>>(constants);
  constants.marker = plan.nodata->input.bits;
  if constexpr (!std::is_same_v<T, Real>) {
    return converting_reduction<CountedReals<T, Real, Marker::either>, 2>(constants);
  } else {
    return plan.nodata->is_nan() ? converting_reduction<CountedReals<T, Real, Marker::nan>, 2>(constants)
                                 : converting_reduction<CountedReals<T, Real, Marker::number>, 2>(constants);
  }
}

template <class T>
Reduction narrow_reader_of(const PoolPlan& plan, bool in_double) {
  return in_double ? reader_of<T, double>(plan) : reader_of<T, float>(plan);
}

}  // namespace

std::optional<Reduction> converting_float_reduction(const PoolPlan& plan, Care care) {
  const DType dtype = plan.input.dtype, output = plan.output.dtype;
  if (dtype == DType::f64 && care == Care::careful) return scaled_sum_reduction(plan);
  const bool in_double =
      dtype == DType::f64 || output == DType::f64 || !is_float(output) || care == Care::careful;
  Reduction reduction = dtype == DType::f64   ? reader_of<double, double>(plan)
                        : dtype == DType::f32 ? narrow_reader_of<float>(plan, in_double)
                        : dtype == DType::f16 ? narrow_reader_of<Half>(plan, in_double)
                                              : narrow_reader_of<BFloat16>(plan, in_double);
  reduction.longest_chain = in_double ? kLongestChain<double> : kLongestChain<float>;
  if (dtype == DType::f64 || (!in_double && dtype != DType::f16))
    reduction.retry_flags = kOverflowFlag | (plan.squares && !in_double ? kUnderflowFlag : 0);
  set_finishing(reduction, plan, false);
  if (plan.nodata && care == Care::quick) add_nodata_loops(reduction, plan);
  return reduction;
}

}  // namespace pyacl::cpu::PYACL_TARGET
