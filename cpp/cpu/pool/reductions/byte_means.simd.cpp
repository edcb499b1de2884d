// avg of up to 256 bytes, in 16-bit totals. Signed elements count from their lowest value.
#include "cpu/pool/loops/byte_blocks.h"
#include "cpu/pool/loops/make_reduction.h"
#include "cpu/pool/reductions/division.h"
#include "cpu/pool/reductions/reductions.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

using Words = Vec<uint16_t>;

template <class T>
constexpr uint16_t kOffset = std::is_signed_v<T> ? 128 : 0;

template <class T>
struct ByteMean {
  using Item = T;
  using Join = Sum<uint16_t>;
  ExactDivision<uint16_t> divide;

  explicit ByteMean(const Constants& constants) : divide(constants) {}

  // The guess is then off by less than half a level, before it is rounded down.
  static Divisor divisor(int64_t count) {
    return {Element::of(uint16_t(count)),
            Element::of(uint16_t(std::min<int64_t>((65536 + count / 2) / count, 65535)))};
  }

  PYACL_INLINE Words read(const T* items) const { return load_wide<uint16_t>(items); }

  PYACL_INLINE Words read_pairs(const T* items) const { return sum_pairs<T>(load_as<Vec<uint8_t>>(items)); }
  PYACL_INLINE Words join_pairs(Words total, const T* items) const {
    return add_pairs<T>(total, load_as<Vec<uint8_t>>(items));
  }

  PYACL_INLINE void finish(T* items, Words total, Words count, Words reciprocal) const {
    const Words sum = total + count * kOffset<T>;
    store_narrow(items, as<int16_t>(divide(sum, count, multiply_high(sum, reciprocal)) - kOffset<T>));
  }
};

// The two ways in which the direct loops finish a sum that started from `bias`.
struct Dividing {
  static constexpr uint16_t bias = 0;
  ExactDivision<uint16_t> divide;
  Words count, reciprocal;

  Dividing(const LoopArgs& args, const Constants& constants)
      : divide(constants),
        count(splat(args.divisor.count.as<uint16_t>())),
        reciprocal(splat(args.divisor.reciprocal.as<uint16_t>())) {}

  PYACL_INLINE Words operator()(Words sum) const {
    return divide(sum, count, multiply_high(sum, reciprocal));
  }
};

struct Shifting : ShiftDivision<uint16_t> {
  Shifting(const LoopArgs&, const Constants& constants) : ShiftDivision(constants) {}
};

// Calls `write(target, sums)` for each vector of bytes.
template <class Sums, class Write>
PYACL_INLINE void sum_bytes(const LoopArgs& args, const Sums& first, const Write& write) {
  const TapList<true> taps(args, args.tap_count);
  const auto body = [&](const std::byte* source, std::byte* target, int64_t, const auto& places)
                        PYACL_INLINED {
                          constexpr int n = std::decay_t<decltype(places)>::kCount;
                          Sums sums[n];
                          PYACL_UNROLL
                          for (auto& sum : sums) sum = first;
                          taps.visit(source, places, [&](const std::byte* tap, bool) PYACL_INLINED {
                            PYACL_UNROLL
                            for (int j = 0; j < n; ++j)
                              sums[j] = sums[j].plus(load_as<Vec<uint8_t>>(places.source(tap, j)));
                          });
                          PYACL_UNROLL
                          for (int j = 0; j < n; ++j) write(target + places.target(j), sums[j]);
                        };
  cover<4, kVectorBytes, 1, 1>(args, body);
}

template <class T, class Mean>
void bytes_loop(const LoopArgs& args, const Constants& constants) {
  if (args.length < kVectorBytes || args.tap_count == 0)
    return taps_loop<ByteMean<T>, ByteMean<T>, 1>(args, constants);
  const Mean mean(args, constants);
  const int start = args.seed.as<uint16_t>() + kOffset<T> * args.divisor.count.as<uint16_t>() + mean.bias;
  const auto first = WideSums<T>::of(splat(uint16_t(start)), args.tap_count);
  sum_bytes(args, first, [&](std::byte* target, WideSums<T> sums) PYACL_INLINED {
    store(target, sums.narrowed(mean) ^ uint8_t(kOffset<T>));
  });
}

template <class T>
Reduction reduction_of(const PoolPlan& plan, const Constants& constants) {
  Reduction reduction = make_reduction<ByteMean<T>, Loops::all>(constants);
  reduction.direct = shift_or_divide<bytes_loop<T, Shifting>, bytes_loop<T, Dividing>>;
  reduction.blocks = byte_blocks_loop<T>(plan);
  add_sliding_means<T>(reduction);
  return reduction;
}

}  // namespace

Reduction byte_mean_reduction(const PoolPlan& plan, const Constants& constants) {
  return (plan.input.dtype == DType::i8 ? reduction_of<int8_t> : reduction_of<uint8_t>)(plan, constants);
}

}  // namespace pyacl::cpu::PYACL_TARGET
