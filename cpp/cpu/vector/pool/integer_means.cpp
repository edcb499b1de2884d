// avg and l2 of 8- and 16-bit integers, in integer totals. Signed elements count from their lowest value.
#include "cpu/simd/rounding.h"
#include "cpu/vector/pool/make_reduction.h"
#include "cpu/vector/pool/reductions.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

// Rounds sum / count exactly, given a guess that is right or one too low.
template <class Total>
struct ExactDivision {
  using V = Vec<Total>;
  using Signed = std::make_signed_t<Total>;
  V tie_mask, tie_stays;

  explicit ExactDivision(const Constants& constants)
      : tie_mask(splat(Total(constants.tie_mask))), tie_stays(splat(Total(constants.tie_stays))) {}

  // A comparison that holds is -1.
  PYACL_INLINE V operator()(V sum, V count, V guess) const {
    const V remainder = sum - guess * count, stays = V((guess & tie_mask) == tie_stays);
    return guess - V(as<Signed>(remainder + remainder + stays) > as<Signed>(count - 1));
  }
};

// Up to 256 bytes, in 16-bit totals.
template <class T>
struct ByteMean {
  using Item = T;
  using Join = Sum<uint16_t>;
  using V = Vec<uint16_t>;
  static constexpr uint16_t kOffset = std::is_signed_v<T> ? 128 : 0;
  ExactDivision<uint16_t> divide;

  explicit ByteMean(const Constants& constants) : divide(constants) {}

  // The guess is then off by less than half a level, before it is rounded down.
  static Divisor divisor(int64_t count) {
    return {Element::of(uint16_t(count)),
            Element::of(uint16_t(std::min<int64_t>((65536 + count / 2) / count, 65535)))};
  }

  PYACL_INLINE V read(const T* items) const { return load_wide<uint16_t>(items); }

  PYACL_INLINE void finish(T* items, V total, V count, V reciprocal) const {
    const V sum = total + count * kOffset;
    store_narrow(items, as<int16_t>(divide(sum, count, multiply_high(sum, reciprocal)) - kOffset));
  }
};

// ByteMean's direct loop for whole vectors of bytes, which it sums without widening them. In each
// 16-bit lane, `both` adds up  even + 256 * odd,  so the even sum is what is left of it in the end.
template <class T>
void sweep_byte_pairs(const Sweep& sweep, const Constants& constants) {
  if (sweep.length < kVectorBytes) return sweep_taps<ByteMean<T>, ByteMean<T>, 1>(sweep, constants);
  using V = Vec<uint16_t>;
  constexpr uint16_t offset = ByteMean<T>::kOffset, flip = offset * 0x101;
  const ExactDivision<uint16_t> divide(constants);
  const V count = splat(sweep.divisor.count.as<uint16_t>()),
          reciprocal = splat(sweep.divisor.reciprocal.as<uint16_t>());
  const V seed = splat(uint16_t(sweep.seed.as<uint16_t>() + offset * (count[0] - sweep.tap_count)));
  const int64_t *const taps = sweep.taps, *const end = taps + sweep.tap_count;
  const int64_t *const fresh = end - sweep.fresh_taps, ahead = sweep.ahead;

  for_each_four<kVectorBytes, 1, 1>(sweep, [&](const std::byte* source, std::byte* target, int64_t,
                                               const Four& four) PYACL_INLINED {
    V both[4], odd[4];
    PYACL_UNROLL
    for (int j = 0; j < 4; ++j) both[j] = seed * 0x101, odd[j] = seed;
    for (const int64_t* tap = taps; tap != end; ++tap) {
      if (tap >= fresh) prefetch_four<kVectorBytes>(source, *tap + ahead, four);
      PYACL_UNROLL
      for (int j = 0; j < 4; ++j) {
        const V pairs = load_as<V>(source + *tap + four.source[j]) ^ flip;
        both[j] += pairs, odd[j] += pairs >> 8;
      }
    }
    const auto mean = [&](V sum) PYACL_INLINED { return divide(sum, count, multiply_high(sum, reciprocal)); };
    PYACL_UNROLL
    for (int j = 0; j < 4; ++j)
      store(target + four.target[j], (mean(both[j] - (odd[j] << 8)) | mean(odd[j]) << 8) ^ flip);
  });
}

template <class T>
Reduction byte_mean(const Constants& constants) {
  Reduction reduction = make_reduction<ByteMean<T>, Loops::all>(constants);
  reduction.direct = sweep_byte_pairs<T>;
  return reduction;
}

// T is unsigned from here on, and stands for its signed twin too.
template <class T>
struct LevelSum {
  using Item = T;
  using Join = Sum<uint32_t>;
  using V = Vec<uint32_t>;
  V sign;

  explicit LevelSum(const Constants& constants) : sign(splat(uint32_t(-constants.lowest))) {}

  static Divisor divisor(int64_t count) {
    return {Element::of(uint32_t(count)), Element::of(1 / float(count))};
  }

  PYACL_INLINE V read(const T* items) const { return load_wide<uint32_t>(items) ^ sign; }

  // Sums up to 256 taps of bytes as sweep_byte_pairs does, and widens once.
  PYACL_INLINE bool join_taps(const std::byte* source, const int64_t* tap, const int64_t* end,
                              V* totals) const {
    if (sizeof(T) > 1) return false;
    const auto flip = as<uint16_t>(sign * 0x01010101);
    Vec<uint16_t> both{}, odd{};
    for (; tap != end; ++tap) {
      const auto pairs = load_as<Vec<uint16_t>>(source + *tap) ^ flip;
      both += pairs, odd += pairs >> 8;
    }
    const auto even = both - (odd << 8);
    const Vec<uint16_t> sums[2] = {zip<0>(even, odd), zip<1>(even, odd)};
    PYACL_UNROLL
    for (int j = 0; j < 4; ++j)
      totals[j] += load_wide<uint32_t>(reinterpret_cast<const uint16_t*>(sums) + j * kLanes<uint32_t>);
    return true;
  }
};

template <class T>
struct ExactMean : LevelSum<T> {
  using V = Vec<uint32_t>;
  ExactDivision<uint32_t> divide;

  explicit ExactMean(const Constants& constants) : LevelSum<T>(constants), divide(constants) {}

  PYACL_INLINE void finish(T* items, V total, V count, V reciprocal) const {
    // Only signed lanes convert quickly. Without its last bit, a total still gives a guess that will do.
    const Vec<float> half = convert<float>(as<int32_t>(total >> 1));
    const V guess = as<uint32_t>(convert<int32_t>((half + half) * as<float>(reciprocal)));
    store_narrow(items, as<int32_t>(divide(total, count, guess) ^ this->sign));
  }
};

template <bool Squares>
struct RequantizedByteMean : LevelSum<uint8_t> {
  V zero;
  Requantizer<float> requantize;

  explicit RequantizedByteMean(const Constants& constants)
      : LevelSum(constants),
        zero(sign + uint32_t(constants.requant.input_zero)),
        requantize(constants.requant, constants.rounding, constants.lowest, constants.highest) {}

  PYACL_INLINE V read(const uint8_t* items) const {
    const V level = LevelSum::read(items);
    return Squares ? (level - zero) * (level - zero) : level;
  }

  PYACL_INLINE bool join_taps(const std::byte* source, const int64_t* tap, const int64_t* end,
                              V* totals) const {
    return !Squares && LevelSum::join_taps(source, tap, end, totals);
  }

  PYACL_INLINE void finish(uint8_t* items, V total, V count, V) const {
    const V centred = Squares ? total : total - zero * count;
    const Vec<float> mean = convert<float>(as<int32_t>(centred)) / convert<float>(as<int32_t>(count));
    store_narrow(items, round_to_int(requantize(Squares ? sqrt(mean) : mean)) & 0xff);
  }
};

}  // namespace

std::optional<Reduction> integer_mean_reduction(const PoolPlan& plan) {
  const DType dtype = plan.input.dtype;
  if (size_of(dtype) > 2) return std::nullopt;
  Constants constants = constants_for(plan);
  const int64_t range = constants.highest - constants.lowest, taps = plan.window_taps();
  if (taps > UINT32_MAX / range) return std::nullopt;

  if (constants.squares || plan.requant.changes_values()) {
    if (taps > INT32_MAX / (constants.squares ? range * range : range)) return std::nullopt;
    if (size_of(dtype) == 2) return std::nullopt;
    if (constants.squares) return make_reduction<RequantizedByteMean<true>, Loops::few>(constants);
    return make_reduction<RequantizedByteMean<false>, Loops::few>(constants);
  }

  if (plan.rounding == Rounding::half_even) {
    constants.tie_mask = 1;
  } else if (plan.rounding == Rounding::half_away && is_signed_integer(dtype)) {
    constants.tie_mask = uint32_t(-constants.lowest);
  } else {
    constants.tie_stays = 1;
  }
  if (size_of(dtype) == 2) return make_reduction<ExactMean<uint16_t>, Loops::all>(constants);
  if (taps > 256) return make_reduction<ExactMean<uint8_t>, Loops::few>(constants);
  return dtype == DType::i8 ? byte_mean<int8_t>(constants) : byte_mean<uint8_t>(constants);
}

}  // namespace pyacl::cpu::PYACL_TARGET
