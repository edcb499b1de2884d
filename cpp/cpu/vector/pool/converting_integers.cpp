// Exact sums of integers, for converting.h. Where taps may be missing, a total's high bits count the others.
#include "cpu/runtime/float_state.h"
#include "cpu/vector/pool/converting.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

// T is unsigned, and stands for its signed twin too. Totals wrap around. With totals of 64 bits, only the
// reader of taps that may be missing also squares and watches for overflow.
template <class T, class Total, bool MayMiss>
struct Levels {
  using Item = T;
  using Join = Sum<Total>;
  using V = Vec<Total>;
  V sign, one, marker, least;
  int level_bits;
  bool squares;

  explicit Levels(const Constants& constants)
      : sign(splat(Total(constants.flip))),
        one(splat(Total(Total(constants.finishing.has_nodata) << constants.finishing.sum_bits))),
        marker(splat(Total(constants.marker))),
        least(splat(Total(constants.lowest))),
        level_bits(constants.level_bits),
        squares(constants.squares) {}

  PYACL_INLINE V read(const T* items) const {
    V bits;
    if constexpr (sizeof(T) == sizeof(Total)) {
      bits = load(items);
    } else if constexpr (sizeof(Total) < 8 || sizeof(T) == 4) {
      bits = load_wide<Total>(items);
    } else {
      bits = convert<Total>(load_as<Vec<T, kLanes<Total>>>(items));
    }
    V missing{};
    if (MayMiss && (sizeof(Total) < 8 || one[0] != 0)) missing = V(bits == marker);
    V level = (bits ^ sign) - sign;
    if constexpr (sizeof(Total) == 8 && MayMiss) {
      if (level_bits && __builtin_expect(any(((level - least) >> level_bits & ~missing) != 0), false))
        set_float_flags(float_flags() | kOverflowFlag);
    }
    if ((sizeof(Total) == 4 || (sizeof(Total) == 8 && MayMiss)) && squares) level *= level;
    return MayMiss ? (level + one) & ~missing : level;
  }
};

Reduction plain_bytes(const Constants& constants) {
  using Reader = Levels<uint8_t, uint32_t, false>;
  static constexpr Reduction::Loop gather = [](const Sweep& sweep, const Constants& given) {
    Sweep from_lowest = sweep;
    from_lowest.seed = Element::of(uint32_t(sweep.seed.bits + given.lowest * sweep.tap_count));
    if (given.squares || !gather_byte_sums(from_lowest, given))
      sweep_taps<Reader, Totals<Reader::Join>, 1>(sweep, given);
  };
  Reduction reduction = converting_reduction<Reader>(constants);
  reduction.gather = gather;
  reduction.direct = [](const Sweep& sweep, const Constants& given) {
    sweep_converting(sweep, given, gather, 1);
  };
  return reduction;
}

Reduction reader_of(int size, int total_bits, bool may_miss, const Constants& constants) {
  if (total_bits == 16) return converting_reduction<Levels<uint8_t, uint16_t, true>>(constants);
  if (total_bits == 32 && size == 1)
    return may_miss ? converting_reduction<Levels<uint8_t, uint32_t, true>>(constants)
                    : plain_bytes(constants);
  if (total_bits == 32) {
    return may_miss ? converting_reduction<Levels<uint16_t, uint32_t, true>>(constants)
                    : converting_reduction<Levels<uint16_t, uint32_t, false>>(constants);
  }
  if (size == 4 && !may_miss && !constants.level_bits && !constants.squares)
    return converting_reduction<Levels<uint32_t, uint64_t, false>>(constants);
  return with_bits(size, [&](auto tag) {
    return converting_reduction<Levels<typename decltype(tag)::type, uint64_t, true>>(constants);
  });
}

}  // namespace

std::optional<Reduction> converting_integer_reduction(const PoolPlan& plan, Care care) {
  const DType dtype = plan.input.dtype, output = plan.output.dtype;
  const bool may_miss = plan.nodata.has_value(), is_signed = is_signed_integer(dtype);

  const int size = size_of(dtype), power = plan.squares ? 2 : 1;
  const int tap_bits = 64 - __builtin_clzll(plan.window_taps());
  const int needed = 8 * size * power + tap_bits, count_bits = may_miss ? tap_bits : 1;
  const bool is_exact_in_float =
      needed <= 23 && !plan.squares && (output == DType::f32 || (!is_float(output) && size_of(output) <= 2));
  const int total_bits = may_miss && is_exact_in_float && needed + count_bits <= 16 ? 16
                         : needed + count_bits <= 32                                ? 32
                                                                                    : 64;

  Constants constants = constants_for(plan);
  pool::Finishing& how = constants.finishing;
  how.sum_bits = std::min(total_bits - count_bits, 52);
  how.bias = is_signed && !plan.squares ? uint64_t{1} << (how.sum_bits - 1) : 0;
  constants.flip = is_signed && size < 8 ? uint64_t{1} << (8 * size - 1) : 0;
  constants.marker = may_miss ? plan.nodata->input.bits : 0;
  // Wide integers are mostly small. One that is not raises a flag.
  const bool may_overflow = needed > how.sum_bits;
  if (may_overflow) {
    constants.level_bits = (how.sum_bits - tap_bits) / power;
    if (care == Care::careful || constants.level_bits < 2) return std::nullopt;
    constants.lowest = is_signed ? -(int64_t{1} << (constants.level_bits - 1)) : 0;
  }
  Reduction reduction = reader_of(size, total_bits, may_miss, constants);
  reduction.retry_flags = may_overflow ? kOverflowFlag : 0;
  reduction.tiles = present_tiles_loop(plan);
  set_finishing(reduction, plan, is_exact_in_float && total_bits < 64);
  return reduction;
}

}  // namespace pyacl::cpu::PYACL_TARGET
