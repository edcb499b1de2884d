#include "cpu/scale/real_lines.h"

#include "cpu/common/avoid_nodata.h"
#include "cpu/common/cast.h"
#include "cpu/scale/real/elements.h"
#include "cpu/wrappers/staging.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

constexpr int64_t kAhead = tuning::kPrefetchFar;

template <class T, class Real>
constexpr bool kDividesTo = std::is_same_v<T, Real> || sizeof(T) == 1 ||
                            (sizeof(Real) == 4 && sizeof(T) == 2 && std::is_integral_v<T>);

template <class Real>
struct Marker {
  Vec<Real> value;
  AvoidNodata<Real> avoid;
};

template <class T, class Real>
PYACL_INLINE Vec<Real> mean_at(const Real* sums, const Real* weights, const Marker<Real>& marker) {
  using Bits = Vec<SignedOfSize<sizeof(Real)>>;
  const Vec<Real> sum = load(sums), weight = load(weights);
  Vec<Real> mean = sum / weight;
  if constexpr (std::is_same_v<T, Real>) {
    // The bits of an infinity, less 1, are those of the largest finite value.
    const Bits is_infinite = (Bits(mean) & ~Bits(splat(-Real(0)))) == Bits(splat(Real(INFINITY)));
    mean = Vec<Real>(Bits(mean) + (is_infinite & ~(Bits(mean) == Bits(sum))));
  }
  return weight == 0 ? marker.value : marker.avoid.template from<std::is_same_v<T, Real>>(mean);
}

constexpr int lower_halves(int lane, int lanes) { return lane < lanes / 2 ? lane : lane + lanes / 2; }

// Means of integers are within the range of int32.
template <class T, class Real>
PYACL_INLINE Vec<T> means_at(const Real* sums, const Real* weights, const Marker<Real>& marker) {
  const auto whole = [&](int v) PYACL_INLINED {
    const auto mean = [&](int i) PYACL_INLINED { return mean_at<T>(sums + i, weights + i, marker); };
    const int i = v * kLanes<float>;
    if constexpr (sizeof(Real) == 4) return round_to_int(mean(i));
    if constexpr (sizeof(Real) == 8)
      return round_to_int(shuffle<lower_halves>(to_float(mean(i)), to_float(mean(i + kLanes<Real>))));
  };
  if constexpr (sizeof(T) == 1)
    return narrow<T>(narrow<int16_t>(whole(0), whole(1)), narrow<int16_t>(whole(2), whole(3)));
  if constexpr (sizeof(T) == 2) return narrow<T>(whole(0), whole(1));
  if constexpr (sizeof(T) > 2) return mean_at<T>(sums, weights, marker);
}

template <class T, class Real>
void divide(const Real* sums, const Real* weights, int64_t count, Real missing, const Collisions& collisions,
            std::byte* items) {
  const Marker<Real> marker{splat(missing), AvoidNodata<Real>(collisions)};
  T* const target = reinterpret_cast<T*>(items);
  for (int64_t i = 0; i < count; i += kLanes<T>) {
    const Vec<T> means = means_at<T>(sums + i, weights + i, marker);
    prefetch(target + i, kAhead);
    if (__builtin_expect(i + kLanes<T> > count, false))
      return store_partial(target + i, means, (count - i) * sizeof(T));
    store(target + i, means);
  }
}

}  // namespace

template <class Real>
RealLines<Real>::RealLines(const ScalePlan& plan) : plan_(plan) {
  if (!plan.nodata) return;
  const DType input = plan.input.dtype, output = plan.output.dtype;
  reads_bits_ = !is_float(input) && size_of(input) == 8;
  writes_bits_ = reads_bits_ && size_of(output) == 8;
  input_marker = Real(reads_bits_ ? NAN : plan.nodata->input.as_double(input));
  output_marker_ = Real(writes_bits_ ? NAN : plan.nodata->output.as_double(output));
  // A mean of narrow integers lies among its taps.
  if (input != output || is_float(input) || reads_bits_ || !plan.nodata->is_extreme())
    collisions_ =
        plan.nodata->collisions(real::kDTypeOf<Real>, Rounding::half_even, plan.rounds_by_way_of_float());
  divide_ = divide<Real, Real>;
  with_type(output, [&](auto tag) {
    using T = typename decltype(tag)::type;
    if constexpr (kDividesTo<T, Real>) {
      divides_to_result_ = std::is_integral_v<T> ? !is_float(input) && size_of(input) <= 2 : !writes_bits_;
      if (divides_to_result_) divide_ = divide<T, Real>;
    }
  });
}

template <class Real>
void RealLines<Real>::read(const std::byte* items, int64_t count, Real* reals) const {
  cast(plan_.input.dtype, items, real::kDTypeOf<Real>, reinterpret_cast<std::byte*>(reals), count);
  if constexpr (sizeof(Real) == 8) {
    if (!reads_bits_) return;
    const auto marker = splat(int64_t(plan_.nodata->input.bits));
    for (int64_t i = 0; i < count; i += kLanes<Real>) {
      const auto bits = count - i >= kLanes<Real>
                            ? load_as<Vec<int64_t>>(items + 8 * i)
                            : load_partial<Vec<int64_t>>(items + 8 * i, 8 * (count - i));
      store(reals + i, as<int64_t>(load(reals + i)) | (bits == marker));
    }
  }
}

template <class Real>
void RealLines<Real>::write(const Real* reals, int64_t count, std::byte* items) const {
  cast_results(cast, plan_, real::kDTypeOf<Real>, reinterpret_cast<const std::byte*>(reals), items, count);
}

template <class Real>
void RealLines<Real>::write_means(Real* sums, const Real* weights, int64_t count, std::byte* items) const {
  divide_(sums, weights, count, output_marker_, collisions_,
          divides_to_result_ ? items : reinterpret_cast<std::byte*>(sums));
  if (divides_to_result_) return;
  write(sums, count, items);
  for (int64_t i = 0; writes_bits_ && i < count; ++i)
    if (sums[i] != sums[i]) store(items + 8 * i, plan_.nodata->output.bits);
}

template class RealLines<float>;
template class RealLines<double>;

}  // namespace pyacl::cpu::PYACL_TARGET
