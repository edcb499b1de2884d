// Exact sums of wide integers or of their squares, for converting.h. An element has two lanes:
//
//   even: | count, if taps may be missing | sum of the low bits |     odd: | sum of the other bits |
#include "core/convert.h"
#include "cpu/pool/reductions/converting.h"
#include "cpu/pool/reductions/lane_pairs.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

// T is unsigned, and half of an element.
template <class T>
struct SplitLevels {
  using Item = T;
  using Join = Sum<uint64_t>;
  using V = Vec<uint64_t>;
  V sign, marker, may_miss, kept, one, shifts, high_sign;
  bool squares;

  explicit SplitLevels(const Constants& constants)
      : sign(splat(constants.flip)),
        marker(splat(constants.marker)),
        may_miss(splat(-uint64_t{constants.finishing.has_nodata})),
        kept(in_pairs((uint64_t{1} << constants.level_bits) - 1, ~uint64_t{0})),
        one(in_pairs(uint64_t{constants.finishing.has_nodata} << constants.finishing.sum_bits, uint64_t{0})),
        shifts(in_pairs<uint64_t>(0, constants.level_bits)),
        high_sign(in_pairs<uint64_t>(
            0, constants.flip && !constants.squares ? uint64_t{1} << (63 - constants.level_bits) : 0)),
        squares(constants.squares) {}

  PYACL_INLINE V read(const T* items) const {
    const V bits = read_twice(items);
    V level = (bits ^ sign) - sign;
    if (squares) level *= level;
    return ((((level >> shifts & kept) ^ high_sign) - high_sign) + one) & ~(V(bits == marker) & may_miss);
  }
};

Element result_of(__int128 sum, int64_t count, const Constants& constants) {
  const pool::Finishing& how = constants.finishing;
  if (constants.squares) {
    const double root = std::sqrt(double(sum) / double(count));
    const Element result = converted(root, how.output, constants.rounding);
    return how.nodata ? how.nodata->avoided(result, root) : result;
  }
  const Element result = converted(sum, count, how.output, constants.rounding);
  return how.nodata ? how.nodata->avoided(result, sum, count) : result;
}

void finish_split(const std::byte* totals, const std::byte* counts, Element factor, int64_t elements,
                  std::byte* results, const Constants& constants) {
  const pool::Finishing& how = constants.finishing;
  const int size = size_of(how.output);
  for (int64_t i = 0; i < elements; ++i) {
    const auto low = load_as<uint64_t>(totals + 16 * i), high = load_as<uint64_t>(totals + 16 * i + 8);
    const __int128 sum = (constants.flip && !constants.squares ? __int128(int64_t(high)) : __int128(high)) *
                             (int64_t{1} << constants.level_bits) +
                         (low & ((uint64_t{1} << how.sum_bits) - 1));
    const auto count = how.has_nodata ? int64_t(low >> how.sum_bits)
                       : how.adds
                           ? 1
                           : int64_t(factor.as<double>() * (counts ? load_as<double>(counts + 16 * i) : 1));
    const Element result = count == 0 ? how.nodata->output : result_of(sum, how.adds ? 1 : count, constants);
    copy_few<8>(results + i * size, &result.bits, size);
  }
}

}  // namespace

std::optional<Reduction> converting_wide_reduction(const PoolPlan& plan) {
  const int size = size_of(plan.input.dtype), tap_bits = 64 - __builtin_clzll(plan.window_taps());
  const int bits = 8 * size * (plan.squares ? 2 : 1), sum_bits = plan.nodata ? 64 - tap_bits : 63;
  const int low_bits = sum_bits - tap_bits;
  if (bits > 64) return scaled_sum_reduction(plan);
  if (size == 1 || low_bits < 1 || bits - low_bits + tap_bits > 64) return std::nullopt;
  Constants constants = constants_for(plan);
  constants.flip = unsigned_flip(plan.input.dtype);
  constants.level_bits = low_bits;
  constants.finishing.sum_bits = uint8_t(sum_bits);
  if (plan.nodata) constants.marker = plan.nodata->input.bits;
  Reduction reduction = size == 2   ? converting_reduction<SplitLevels<uint8_t>, 2>(constants)
                        : size == 4 ? converting_reduction<SplitLevels<uint16_t>, 2>(constants)
                                    : converting_reduction<SplitLevels<uint32_t>, 2>(constants);
  set_finishing(reduction, plan, false);
  reduction.constants.finishing.finish = finish_split;
  reduction.constants.finishing.real = plan.output.dtype;
  return reduction;
}

}  // namespace pyacl::cpu::PYACL_TARGET
