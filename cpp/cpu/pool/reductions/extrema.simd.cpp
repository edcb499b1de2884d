#include "cpu/pool/loops/make_reduction.h"
#include "cpu/pool/reductions/extremum_policies.h"
#include "cpu/pool/reductions/reductions.h"
#include "cpu/pool/reductions/requantize.h"
#include "cpu/runtime/float_state.h"
#include "cpu/simd/halves.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

// For OrderedExtremum.
Constants with_order(const PoolPlan& plan, Constants constants) {
  const DType dtype = plan.input.dtype;
  const uint64_t sign = sign_bit(dtype);
  if (is_float(dtype)) {
    constants.flip = plan.least_wins ? sign : 0;
    constants.magnitude = sign - 1;
    constants.negative_nan = constants.magnitude - infinity_bits(dtype);
  } else {
    constants.flip = (plan.least_wins ? ~uint64_t{0} : 0) ^ (is_signed_integer(dtype) ? 0 : sign);
  }
  return constants;
}

template <class T>
Reduction nodata_extremum_of(const Nodata& nodata, Constants constants) {
  const auto key_of = [&](uint64_t bits) {
    const Vec<T> items = splat(T(bits));
    return T(OrderedExtremum<T>(constants).read(reinterpret_cast<const T*>(&items))[0]);
  };
  // The keys of what it stands for follow each other.
  const uint64_t last = nodata.missing.first + nodata.missing.span, sign = ~nodata.missing.mask;
  const auto [least, greatest] = std::minmax(
      {key_of(nodata.missing.first), key_of(last), key_of(nodata.missing.first | sign), key_of(last | sign)});
  constants.first_missing = least;
  constants.last_missing = greatest;
  return make_reduction<NodataExtremum<T>, sizeof(T) == 2 ? Loops::few : Loops::most>(constants);
}

// Loops::most, and the commonest small windows.
template <class Policy>
Reduction with_small_windows(const Constants& constants) {
  Reduction reduction = make_reduction<Policy, Loops::most>(constants);
  reduction.direct_pairs = direct_loop<Policy, Policy, 2>;
  reduction.fused = {pool::FusedLoops{3, 1, nullptr, strips_loop<Policy, 3, 1>}};
  return reduction;
}

Reduction nodata_extremum(const PoolPlan& plan, Constants constants, Care care) {
  const DType dtype = plan.input.dtype;
  const Nodata& nodata = *plan.nodata;
  constants.marker = nodata.input.bits;
  if (dtype == DType::f32 && care == Care::quick && !std::isinf(nodata.input.as<float>())) {
    Reduction reduction = nodata.is_nan() ? with_small_windows<NodataFinite<true>>(constants)
                                          : with_small_windows<NodataFinite<false>>(constants);
    reduction.retry_flags = kInvalidFlag;
    return reduction;
  }
  if (size_of(dtype) == 1) return with_small_windows<NodataInteger<int8_t>>(constants);
  if (size_of(dtype) == 2 && !is_float(dtype)) return with_small_windows<NodataInteger<int16_t>>(constants);
  return (size_of(dtype) == 2   ? nodata_extremum_of<int16_t>
          : size_of(dtype) == 4 ? nodata_extremum_of<int32_t>
                                : nodata_extremum_of<int64_t>)(nodata, constants);
}

Reduction float_extremum(const PoolPlan& plan, const Constants& constants, Care care) {
  const DType dtype = plan.input.dtype;
  if (dtype == DType::f32 && (care == Care::quick || kMaxKeepsNan)) {
    Reduction reduction = !plan.least_wins ? make_reduction<PlainMaximum<float>, Loops::all>(constants)
                                           : make_reduction<FlippedExtremum<float>, Loops::all>(constants);
    reduction.retry_flags = kMaxKeepsNan ? 0 : kInvalidFlag;  // x86's maximum may drop a NaN
    return reduction;
  }
  if (size_of(dtype) == 2) return make_reduction<OrderedExtremum<int16_t>, Loops::all>(constants);
  if (size_of(dtype) == 4) return make_reduction<OrderedExtremum<int32_t>, Loops::most>(constants);
  return make_reduction<OrderedExtremum<int64_t>, Loops::most>(constants);
}

Reduction integer_extremum(const PoolPlan& plan, Constants constants) {
  const int size = size_of(plan.input.dtype);
  if (size == 4) return make_reduction<OrderedExtremum<int32_t>, Loops::most>(constants);
  if (size == 8) return make_reduction<OrderedExtremum<int64_t>, Loops::most>(constants);
  constants.flip ^= sign_bit(plan.input.dtype);  // these keys are unsigned
  Reduction reduction = size == 1 ? make_reduction<FlippedExtremum<uint8_t>, Loops::all>(constants)
                                  : make_reduction<FlippedExtremum<uint16_t>, Loops::all>(constants);
  if (plan.requant.changes_values()) reduction.requantize = requantize_loop(plan);
  return reduction;
}

struct HalfMaximum : Maximum<uint16_t> {
  static constexpr uint16_t kNeutral = 0x8000 | Half::kInfinity;

  static PYACL_INLINE Halves join(Halves a, Halves b) { return max_halves(a, b); }
  static PYACL_INLINE Halves join_pairs(Halves a, Halves b) { return pairwise_max_halves(a, b); }
  static PYACL_INLINE Halves pass(Halves gate, Halves v) { return mask_select(gate, v, splat(kNeutral)); }
};

struct ByteMinimum : Maximum<uint8_t> {
  using V = Vec<uint8_t>;
  [[maybe_unused]] static constexpr uint8_t kNeutral = 255;

  static PYACL_INLINE V join(V a, V b) { return min(a, b); }
  static PYACL_INLINE V join_pairs(V a, V b) { return pairwise_min(a, b); }
  static PYACL_INLINE V pass(V gate, V v) { return v | ~gate; }
};

// Most Arm cores have two vector units, not four, so making keys would at least halve their speed.
template <bool HasHalves = kIsArmv82>
std::optional<Reduction> keyless_extremum(const PoolPlan& plan, const Constants& constants) {
  const DType dtype = plan.input.dtype;
  if (plan.requant.changes_values() || (plan.least_wins && dtype != DType::u8)) return std::nullopt;
  if (plan.least_wins) return make_reduction<PlainMaximum<uint8_t, ByteMinimum>, Loops::all>(constants);
  if (dtype == DType::u16) return make_reduction<PlainMaximum<uint16_t>, Loops::all>(constants);
  if (dtype == DType::u8) return make_reduction<PlainMaximum<uint8_t>, Loops::all>(constants);
  if (dtype == DType::i8) return make_reduction<PlainMaximum<int8_t>, Loops::all>(constants);
  if constexpr (HasHalves) {
    if (dtype == DType::f16)
      return make_reduction<PlainMaximum<uint16_t, HalfMaximum>, Loops::all>(constants);
  }
  return std::nullopt;
}

}  // namespace

std::optional<Reduction> extremum_reduction(const PoolPlan& plan, Care care) {
  const Constants constants = with_order(plan, constants_for(plan));
  if (plan.nodata) return nodata_extremum(plan, constants, care);
  if constexpr (kIsNeon) {
    if (const auto reduction = keyless_extremum(plan, constants)) return reduction;
  }
  return is_float(plan.input.dtype) ? float_extremum(plan, constants, care)
                                    : integer_extremum(plan, constants);
}

}  // namespace pyacl::cpu::PYACL_TARGET
