// avg and l2 of integers whose totals one float64 cannot hold. An element may get two neighbouring lanes.
#include "cpu/pool/loops/make_reduction.h"
#include "cpu/pool/reductions/lane_pairs.h"
#include "cpu/pool/reductions/reductions.h"
#include "cpu/simd/doubles.h"
#include "cpu/simd/rounding.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

template <class V>
PYACL_INLINE void store_half(void* target, V v) {
  std::memcpy(target, &v, sizeof v / 2);
}

// avg of 32-bit integers, or of 64-bit ones by their halves. Signed elements count from their lowest value.
struct WideIntegerMean {
  using Item = uint32_t;
  using Join = Sum<uint64_t>;
  using V = Vec<uint64_t>;
  uint64_t sign, tie_mask, tie_stays;
  bool has_halves;
  V lane_signs;

  explicit WideIntegerMean(const Constants& constants)
      : sign(constants.flip),
        tie_mask(constants.rounding == Rounding::half_even   ? 1
                 : constants.rounding == Rounding::half_away ? sign
                                                             : 0),
        tie_stays(tie_mask == 0),
        has_halves(constants.highest == 0),
        lane_signs(has_halves ? in_pairs<uint64_t>(0, sign >> 32) : splat(sign)) {}

  static Divisor divisor(int64_t count) {
    return {Element::of(double(count)), Element::of(1 / double(count))};
  }

  PYACL_INLINE V read(const uint32_t* items) const { return load_wide<uint64_t>(items) ^ lane_signs; }

  PYACL_INLINE void finish(uint32_t* items, V rest, V count_bits, V reciprocal) const {
    const V count = small_to_whole(as<double>(count_bits));
    // Leaves the remainder in `rest`. Quotients have 33 bits at most, so the guess is right or one too high.
    const auto divide = [&]() PYACL_INLINED {
      const V guess = small_to_whole(whole_to_double(rest) * as<double>(reciprocal));
      rest -= guess * count;
      const V is_high = V(as<int64_t>(rest) < 0);
      rest += is_high & count;
      return guess + is_high;
    };
    V quotient = divide();
    if (has_halves) {
      rest += shuffle<pick_neighbour>(rest, rest) << 32;
      rest &= in_pairs<uint64_t>(~uint64_t{0}, 0);
      quotient += (shuffle<pick_neighbour>(quotient, quotient) << 32) + divide();
    }
    const V stays = V((quotient & tie_mask) == tie_stays);
    const V result = (quotient - V(as<int64_t>(rest + rest + stays) >= as<int64_t>(count))) ^ sign;
    if (has_halves) return store_half(items, every_second<0>(result, result));
    store_half(items, every_second<0>(as<uint32_t>(result), as<uint32_t>(result)));
  }
};

// The odd lane of each pair collects what the even one's roundings lose. A total then has about a hundred
// bits, so its nearest float64 does not depend on the order of the taps.
struct CompensatedSum : Sum<double> {
  static PYACL_INLINE Vec<double> join(Vec<double> a, Vec<double> b) {
    const Vec<double> sum = a + b, part = sum - a, lost = (a - (sum - part)) + (b - part);
    return sum + shuffle<pick_neighbour>(lost, lost) * in_pairs(0.0, 1.0);
  }
};

// l2 of 32- or 64-bit integers. An Item is half of one.
template <class T>
struct WideRootMeanSquare {
  using Item = T;
  using Join = CompensatedSum;
  using V = Vec<double>;
  uint64_t sign;
  Rounding rounding;

  explicit WideRootMeanSquare(const Constants& constants)
      : sign(constants.flip), rounding(constants.rounding) {}

  static Divisor divisor(int64_t count) { return {Element::of(double(count)), {}}; }

  PYACL_INLINE V read(const T* items) const {
    const V values = whole_to_double(read_twice(items) ^ sign, double(sign)) * in_pairs(1.0, 0.0);
    return values * values;
  }

  PYACL_INLINE void finish(T* items, V total, V count, V) const {
    const uint64_t most = sign ? sign - 1 : ~uint64_t{0} >> (64 - 16 * sizeof(T));
    const V sum = total + shuffle<pick_neighbour>(total, total);
    const V root = round_lanes(sqrt(sum / count), rounding), high = floor(root * 0x1p-32);
    Vec<uint64_t> whole = (small_to_whole(high) << 32) + small_to_whole(root - high * 0x1p32);
    whole = root < double(most) ? whole : splat(most);
    store(items, convert<T>(whole >> in_pairs<uint64_t>(0, 8 * sizeof(T))));
  }
};

}  // namespace

std::optional<Reduction> wide_mean_reduction(const PoolPlan& plan) {
  const DType dtype = plan.input.dtype;
  Constants constants = constants_for(plan);
  if (size_of(dtype) < 4 || plan.window_taps() > int64_t{1} << 31) return std::nullopt;
  constants.flip = unsigned_flip(dtype);
  Reduction reduction = !plan.squares ? make_reduction<WideIntegerMean, Loops::few>(constants)
                        : size_of(dtype) == 4
                            ? make_reduction<WideRootMeanSquare<uint16_t>, Loops::few>(constants)
                            : make_reduction<WideRootMeanSquare<uint32_t>, Loops::few>(constants);
  reduction.lanes_per_element = size_of(dtype) / reduction.input_size;
  reduction.output_size = size_of(dtype);
  return reduction;
}

}  // namespace pyacl::cpu::PYACL_TARGET
