// Exact sums of integers, for converting.h. Where taps may be missing, a total's high bits count the others.
#include "cpu/pool/reductions/converting.h"
#include "cpu/runtime/float_state.h"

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
    const V bits = load_wide<Total>(items);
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

// Whole vectors of elements are summed in lanes of two each, and widened once. There `both` adds up
// even + 2^bits * odd,  so the even sum is what is left of it in the end.
template <class T, class Total, bool MayMiss>
struct PairedIntegerSum : Levels<T, Total, MayMiss> {
  using Wide = SignedOfSize<2 * sizeof(T)>;
  using Pairs = Vec<std::make_unsigned_t<Wide>>;
  static constexpr int kBits = 8 * sizeof(T), kWidening = sizeof(Total) / sizeof(T);
  Vec<T> flips, markers, may_miss;
  int sum_bits;
  bool has_nodata;

  explicit PairedIntegerSum(const Constants& constants)
      : Levels<T, Total, MayMiss>(constants),
        flips(splat(T(constants.flip))),
        markers(splat(T(constants.marker))),
        may_miss(splat(T(-constants.finishing.has_nodata))),
        sum_bits(constants.finishing.sum_bits),
        has_nodata(constants.finishing.has_nodata) {}

  PYACL_INLINE bool join_taps(const std::byte* source, const int64_t* first, const int64_t* end,
                              Vec<Total>* totals) const {
    constexpr int n = std::max(4 / kWidening, 1);
    if (this->squares || this->level_bits) return false;
    Pairs both[n] = {}, odd[n] = {};
    Vec<T> missing[n] = {};
    for (const int64_t* tap = first; tap != end; ++tap) {
      PYACL_UNROLL
      for (int j = 0; j < n; ++j) {
        const auto items = load_as<Vec<T>>(source + *tap + j * kVectorBytes);
        const auto is_missing =
            Vec<T>(items == markers) & (sizeof(Total) == 8 && MayMiss ? may_miss : splat(T(-MayMiss)));
        const auto pairs = Pairs((items & ~is_missing) ^ flips);
        both[j] += pairs;
        odd[j] += pairs >> kBits;
        missing[j] -= is_missing;
      }
    }
    const auto offset = Lane<Pairs>(Lane<Pairs>(flips[0]) * (end - first));
    PYACL_UNROLL
    for (int j = 0; j < n; ++j) {
      const Pairs evens = both[j] - (odd[j] << kBits) - offset, odds = odd[j] - offset;
      const Pairs sums[2] = {zip<0>(evens, odds), zip<1>(evens, odds)};
      const Vec<T> counts = T(end - first) - missing[j];
      PYACL_UNROLL
      for (int i = 0; i < kWidening; ++i) {
        Vec<Total>& total = totals[j * kWidening + i];
        total += load_wide<Total>(reinterpret_cast<const Wide*>(sums) + i * kLanes<Total>);
        if (MayMiss && has_nodata)
          total += load_wide<Total>(reinterpret_cast<const T*>(&counts) + i * kLanes<Total>) << sum_bits;
      }
    }
    return true;
  }
};

template <class T, class Total>
Reduction paired_reader(bool may_miss, const Constants& constants) {
  const bool is_plain = !may_miss && (sizeof(Total) < 8 || (!constants.level_bits && !constants.squares));
  return is_plain ? converting_reduction<PairedIntegerSum<T, Total, false>>(constants)
                  : converting_reduction<PairedIntegerSum<T, Total, true>>(constants);
}

Reduction reader_of(int size, int total_bits, bool may_miss, const Constants& constants) {
  if (total_bits == 16) return converting_reduction<PairedIntegerSum<uint8_t, uint16_t, true>>(constants);
  if (total_bits == 32)
    return size == 1 ? paired_reader<uint8_t, uint32_t>(may_miss, constants)
                     : paired_reader<uint16_t, uint32_t>(may_miss, constants);
  if (size == 1) return converting_reduction<PairedIntegerSum<uint8_t, uint64_t, true>>(constants);
  if (size == 2) return converting_reduction<PairedIntegerSum<uint16_t, uint64_t, true>>(constants);
  if (size == 4) return paired_reader<uint32_t, uint64_t>(may_miss, constants);
  return converting_reduction<Levels<uint64_t, uint64_t, true>>(constants);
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
  constants.flip = size < 8 ? unsigned_flip(plan.input.dtype) : 0;
  constants.marker = may_miss ? plan.nodata->input.bits : 0;
  // Wide integers are mostly small. One that is not raises a flag.
  const bool may_overflow = needed > how.sum_bits;
  if (may_overflow) {
    constants.level_bits = (how.sum_bits - tap_bits) / power;
    if (care == Care::careful || constants.level_bits < 2) return converting_wide_reduction(plan);
    constants.lowest = is_signed ? -(int64_t{1} << (constants.level_bits - 1)) : 0;
  }
  Reduction reduction = reader_of(size, total_bits, may_miss, constants);
  reduction.retry_flags = may_overflow ? kOverflowFlag : 0;
  set_finishing(reduction, plan, (is_exact_in_float || plan.has_byte_roots()) && total_bits < 64);
  if (may_miss) add_nodata_loops(reduction, plan);
  return reduction;
}

}  // namespace pyacl::cpu::PYACL_TARGET
