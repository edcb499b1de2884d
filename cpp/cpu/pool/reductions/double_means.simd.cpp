// avg and l2 of integers in float64 totals, for windows and values that narrower totals cannot take.
#include "cpu/pool/loops/make_reduction.h"
#include "cpu/pool/reductions/reductions.h"
#include "cpu/runtime/float_state.h"
#include "cpu/simd/doubles.h"
#include "cpu/simd/rounding.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

// T is unsigned, and stands for its signed twin too.
template <class T>
struct DoubleMean {
  using Item = T;
  using Join = Sum<double>;
  using V = Vec<double>;
  bool squares;
  // An integer is the int32 (bits ^ flip), plus `shift`.
  int32_t flip;
  double shift, zero;
  Requantizer<double> requantize;
  // 8-bit results take their last steps in float32, as on every back end, unless they are exact.
  bool ends_in_float;
  Requantizer<float> requantize_float;

  explicit DoubleMean(const Constants& constants)
      : squares(constants.squares),
        flip(int32_t(sizeof(T) == 4 ? constants.lowest - INT32_MIN : -constants.lowest)),
        shift(double(sizeof(T) == 4 ? constants.lowest - INT32_MIN : constants.lowest)),
        zero(constants.requant.input_zero),
        requantize(constants.requant, constants.rounding, constants.lowest, constants.highest),
        ends_in_float(sizeof(T) == 1 && (squares || constants.requant.changes_values())),
        requantize_float(constants.requant, constants.rounding, constants.lowest, constants.highest) {}

  static Divisor divisor(int64_t count) {
    return {Element::of(double(count)), Element::of(1 / double(count))};
  }

  PYACL_INLINE V read(const T* items) const {
    const V values = to_double(load_half_vector(items) ^ flip) + (shift - zero);
    return squares ? values * values : values;
  }

  // Integers of up to 16 bits are summed as such, and converted once.
  PYACL_INLINE bool join_taps(const std::byte* source, const int64_t* tap, const int64_t* end,
                              V* totals) const {
    if constexpr (sizeof(T) <= 2) {
      if (squares && sizeof(T) == 2) return false;
      const auto offset = int32_t(shift - zero);
      const double rest = squares ? 0 : double(offset) * double(end - tap);
      Vec<int32_t> sums[2] = {};
      for (; tap != end; ++tap) {
        PYACL_UNROLL
        for (int j = 0; j < 2; ++j) {
          const auto level =
              load_wide<int32_t>(reinterpret_cast<const T*>(source + *tap) + j * kLanes<int32_t>) ^ flip;
          sums[j] += sizeof(T) == 1 && squares ? (level + offset) * (level + offset) : level;
        }
      }
      PYACL_UNROLL
      for (int j = 0; j < 4; ++j)
        totals[j] +=
            to_double(load_half_vector(reinterpret_cast<const int32_t*>(sums) + j * kLanes<double>)) + rest;
      return true;
    }
    return false;
  }

  PYACL_INLINE void finish(T* items, V total, V count, V reciprocal) const {
    if constexpr (sizeof(T) == 1) {
      if (ends_in_float) {
        const Vec<float> sum = to_float(total), taps = to_float(count);
        const Vec<int32_t> levels = round_to_int(requantize_float(squares ? sqrt(sum / taps) : sum / taps));
        return store_half_vector(items, load_as<Vec<int32_t, kLanes<double>>>(&levels));
      }
    }
    const V result = squares ? sqrt(total * reciprocal) : total / count;
    store_half_vector(items, convert<int32_t>(requantize(result) - shift) ^ flip);
  }
};

// l2 of 16-bit integers that are not quantized. A root in float32 is off by less than 0.005 of a level.
template <class T>
struct WordRootMeanSquare {
  using Item = T;
  using Join = Sum<double>;
  using V = Vec<double>;
  bool ties_go_up;

  explicit WordRootMeanSquare(const Constants& constants)
      : ties_go_up(constants.rounding != Rounding::half_even) {}

  static Divisor divisor(int64_t count) { return {{}, Element::of(1 / double(count))}; }

  PYACL_INLINE V read(const T* items) const {
    const V values = to_double(widen_half_vector(items));
    return values * values;
  }

  PYACL_INLINE void finish(T* items, V total, V, V reciprocal) const {
    const Vec<float> root = sqrt(to_float(total * reciprocal));
    T levels[kLanes<float>];
    store_narrow(levels, round_to_int(ties_go_up ? floor(root + 0.5f) : root));
    std::memcpy(items, levels, kLanes<double> * sizeof(T));
  }
};

// `level + lowest`. Elsewhere a signalling NaN goes in, which raises a flag.
template <class Mask>
PYACL_INLINE Vec<double> small_or_signalling(Vec<uint64_t> level, Mask is_small, int64_t lowest) {
  constexpr uint64_t kSignallingNan = 0x7ff0000000000001;
  return as<double>(is_small ? level | kBitsOfTwoToThe52 : splat(kSignallingNan)) - (0x1p52 - double(lowest));
}

// avg of 64-bit integers that lie within 2^33 of `lowest`, as most do.
struct SmallInt64Mean {
  using Item = uint64_t;
  using Join = Sum<double>;
  using V = Vec<double>;
  int64_t lowest;
  Rounding rounding;

  explicit SmallInt64Mean(const Constants& constants)
      : lowest(constants.lowest), rounding(constants.rounding) {}

  static Divisor divisor(int64_t count) { return {Element::of(double(count)), {}}; }

  PYACL_INLINE V read(const uint64_t* items) const {
    const Vec<uint64_t> level = load(items) - uint64_t(lowest);
    return small_or_signalling(level, level >> 33 == 0, lowest);
  }

  PYACL_INLINE void finish(uint64_t* items, V total, V count, V) const {
    const V shifted = round_lanes(total / count, rounding) + (0x1p52 - double(lowest));
    store(items, as<uint64_t>(shifted) - kBitsOfTwoToThe52 + uint64_t(lowest));
  }
};

// l2 of 32- or 64-bit integers whose squares add up exactly.
template <class T>
struct SmallRootMeanSquare {
  using Item = T;
  using Join = Sum<double>;
  using V = Vec<double>;
  int64_t lowest, highest;
  Rounding rounding;

  explicit SmallRootMeanSquare(const Constants& constants)
      : lowest(constants.lowest), highest(constants.highest), rounding(constants.rounding) {}

  static Divisor divisor(int64_t count) { return {Element::of(double(count)), {}}; }

  PYACL_INLINE V read(const T* items) const {
    Vec<uint64_t> level;
    if constexpr (sizeof(T) == 8) {
      level = load(items) - uint64_t(lowest);
    } else {
      level = (load_wide<uint64_t>(items) - uint64_t(lowest)) & UINT32_MAX;
    }
    const V values = small_or_signalling(level, (level & ~uint64_t(highest - lowest)) == 0, lowest);
    return values * values;
  }

  PYACL_INLINE void finish(T* items, V total, V count, V) const {
    const V root = round_lanes(sqrt(total / count), rounding);
    if constexpr (sizeof(T) == 8) {
      store(items, small_to_whole(root));
    } else {
      store_half_vector(items, convert<int32_t>(root));
    }
  }
};

template <class Policy>
Reduction integer_mean(const Constants& constants, bool is_exact = true) {
  Reduction reduction = make_reduction<Policy, Loops::few>(constants);
  if (is_exact) add_running_sums<Policy>(reduction);
  return reduction;
}

}  // namespace

std::optional<Reduction> double_mean_reduction(const PoolPlan& plan, Care care) {
  const DType dtype = plan.input.dtype;
  Constants constants = constants_for(plan);
  assert(!is_float(dtype));

  // The sums of avg and of bytes must be exact, and a quotient must not round to a tie that it is not.
  const int size = size_of(dtype);
  if (plan.window_taps() >= int64_t{1} << (size <= 2 || plan.squares ? 34 : 18)) return std::nullopt;
  const bool words_are_exact = !plan.squares || plan.window_taps() < 1 << 21;
  Reduction reduction;
  if (size == 1) {
    reduction = integer_mean<DoubleMean<uint8_t>>(constants);
  } else if (size == 2 && plan.squares && !plan.requant.changes_values() && plan.requant.input_zero == 0) {
    reduction = dtype == DType::i16 ? integer_mean<WordRootMeanSquare<int16_t>>(constants, words_are_exact)
                                    : integer_mean<WordRootMeanSquare<uint16_t>>(constants, words_are_exact);
  } else if (size == 2) {
    reduction = integer_mean<DoubleMean<uint16_t>>(constants, words_are_exact);
  } else if (size == 4 && !plan.squares) {
    reduction = integer_mean<DoubleMean<uint32_t>>(constants);
  } else if (care == Care::careful) {
    return std::nullopt;
  } else if (plan.squares) {
    const int64_t limit = int64_t{1} << (52 - std::ilogb(double(plan.window_taps()))) / 2;
    constants.lowest = is_signed_integer(dtype) ? -limit : 0;
    constants.highest = limit - 1;
    reduction = size == 4 ? integer_mean<SmallRootMeanSquare<uint32_t>>(constants)
                          : integer_mean<SmallRootMeanSquare<uint64_t>>(constants);
    reduction.retry_flags = kInvalidFlag;
  } else {
    constants.lowest = is_signed_integer(dtype) ? -(int64_t{1} << 32) : 0;
    reduction = integer_mean<SmallInt64Mean>(constants);
    reduction.retry_flags = kInvalidFlag;
  }
  return reduction;
}

}  // namespace pyacl::cpu::PYACL_TARGET
