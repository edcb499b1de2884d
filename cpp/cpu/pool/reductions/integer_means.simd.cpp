// avg and l2 of 8- and 16-bit integers, in 32-bit totals. Signed elements count from their lowest value.
#include "cpu/pool/loops/make_reduction.h"
#include "cpu/pool/reductions/division.h"
#include "cpu/pool/reductions/reductions.h"
#include "cpu/simd/rounding.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

// T is unsigned, and stands for its signed twin too.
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

  // Sums bytes in 16-bit lanes, of which `both` holds  even + 256 * odd,  and widens once.
  PYACL_INLINE bool join_taps(const std::byte* source, const int64_t* tap, const int64_t* end,
                              V* totals) const {
    if (sizeof(T) > 1) return false;
    const auto flip = as<uint16_t>(sign * 0x01010101);
    Vec<uint16_t> both{}, odd{};
    for (; tap != end; ++tap) {
      const auto pairs = load_as<Vec<uint16_t>>(source + *tap) ^ flip;
      both += pairs;
      odd += pairs >> 8;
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
  bool divides_in_float;

  explicit ExactMean(const Constants& constants)
      : LevelSum<T>(constants), divide(constants), divides_in_float(constants.divides_in_float) {}

  PYACL_INLINE void finish(T* items, V total, V count, V reciprocal) const {
    if (divides_in_float) {
      const Vec<int32_t> level =
          round_to_int(convert<float>(as<int32_t>(total)) / convert<float>(as<int32_t>(count)));
      return store_narrow(items, level ^ as<int32_t>(this->sign));
    }
    // Only signed lanes convert quickly. Without its last bit, a total still gives a guess that will do.
    const Vec<float> half = convert<float>(as<int32_t>(total >> 1));
    const V guess = as<uint32_t>(convert<int32_t>((half + half) * as<float>(reciprocal)));
    store_narrow(items, as<int32_t>(divide(total, count, guess) ^ this->sign));
  }
};

struct WordMean : ExactMean<uint16_t> {
  Vec<uint16_t> signs;

  explicit WordMean(const Constants& constants) : ExactMean(constants), signs(splat(uint16_t(sign[0]))) {}

  PYACL_INLINE V read_pairs(const uint16_t* items) const { return sum_pairs<uint16_t>(load(items) ^ signs); }
  PYACL_INLINE V join_pairs(V total, const uint16_t* items) const {
    return add_pairs<uint16_t>(total, load(items) ^ signs);
  }
};

struct ShiftedWordMean : LevelSum<uint16_t> {
  ShiftDivision<uint32_t> shift;

  explicit ShiftedWordMean(const Constants& constants) : LevelSum(constants), shift(constants) {}

  PYACL_INLINE void finish(uint16_t* items, V total, V, V) const {
    store_narrow(items, as<int32_t>(shift(total + shift.bias) ^ sign));
  }
};

template <int Width>
constexpr Reduction::Loop kDirectWordMean =
    shift_or_divide<direct_loop<WordMean, ShiftedWordMean, Width>, taps_loop<WordMean, WordMean, Width>>;

Reduction word_mean(const PoolPlan& plan, const Constants& constants) {
  Reduction reduction = make_reduction<WordMean, Loops::all>(constants);
  reduction.blocks = wide_blocks_for<WordMean>(plan);
  (plan.input.dtype == DType::i16 ? add_sliding_means<int16_t> : add_sliding_means<uint16_t>)(reduction);
  reduction.direct = kDirectWordMean<1>;
  reduction.direct_pairs = kDirectWordMean<2>;
  return reduction;
}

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

  constants.divides_in_float = taps * (range + 1) < 1 << 24 && plan.rounding == Rounding::half_even;
  if (size_of(dtype) == 2) return word_mean(plan, constants);
  if (taps > 256) return make_reduction<ExactMean<uint8_t>, Loops::few>(constants);
  return byte_mean_reduction(plan, constants);
}

}  // namespace pyacl::cpu::PYACL_TARGET
