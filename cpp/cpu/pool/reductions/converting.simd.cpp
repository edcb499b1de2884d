#include "cpu/pool/reductions/converting.h"

#include "cpu/common/avoid_nodata.h"
#include "cpu/common/cast.h"
#include "cpu/runtime/float_state.h"
#include "cpu/simd/doubles.h"
#include "cpu/simd/rounding.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

constexpr int64_t kChunk = 512;  // lanes

template <class Real>
struct Tally {
  Vec<Real> sum, count;  // the count only where totals hold one
};

template <class Total, class Real, int LanesPerElement>
PYACL_INLINE Tally<Real> tally_of(const Total* totals, const pool::Finishing& how) {
  if constexpr (LanesPerElement == 2) {
    const Vec<Real> low = load(totals), high = load(totals + kLanes<Real>);
    return {every_second<0>(low, high), every_second<1>(low, high)};
  } else if constexpr (std::is_floating_point_v<Total>) {
    return {load(totals), Vec<Real>{}};
  } else if constexpr (sizeof(Total) == 8) {
    const Vec<uint64_t> raised = load(totals) + how.bias;
    const auto real = [](Vec<uint64_t> small) { return as<double>(small | kBitsOfTwoToThe52) - 0x1p52; };
    return {real(raised & ((uint64_t{1} << how.sum_bits) - 1)) - double(how.bias),
            real(raised >> how.sum_bits)};
  } else {
    Vec<uint32_t, kLanes<Real>> raised;
    if constexpr (sizeof(Total) == 2) {
      raised = (load_wide<uint32_t>(totals) + uint32_t(how.bias)) & 0xffff;
    } else {
      raised = load_as<decltype(raised)>(totals) + uint32_t(how.bias);
    }
    const auto real = [](auto whole) {
      if constexpr (sizeof(Real) == 8) return to_double(as<int32_t>(whole));
      if constexpr (sizeof(Real) == 4) return convert<float>(as<int32_t>(whole));
    };
    return {real((raised & ((1u << how.sum_bits) - 1)) - uint32_t(how.bias)), real(raised >> how.sum_bits)};
  }
}

template <class Total, class Real, int LanesPerElement = 1>
void finish_totals(const std::byte* totals, const std::byte* counts, Element factor, int64_t elements,
                   std::byte* results, const Constants& constants) {
  using Count = std::conditional_t<sizeof(Total) == 8, double, float>;
  const pool::Finishing how = constants.finishing;
  const bool squares = constants.squares;
  const Rounding rounding = is_float(how.output) ? Rounding::half_even : constants.rounding;
  const AvoidNodata<Real> avoid(how.collisions);
  const Vec<Real> nodata = splat(Real(how.output_marker)), times = splat(Real(factor.as<Count>()));
  for (int64_t i = 0; i < elements; i += kLanes<Real>) {
    Tally<Real> tally = tally_of<Total, Real, LanesPerElement>(
        reinterpret_cast<const Total*>(totals) + LanesPerElement * i, how);
    if (!how.has_nodata) {
      tally.count = times;
      if (counts) {
        const Count* own = reinterpret_cast<const Count*>(counts) + i;
        if constexpr (sizeof(Count) == sizeof(Real)) tally.count *= load(own);
        if constexpr (sizeof(Count) < sizeof(Real)) tally.count *= to_double(load_half_vector(own));
      }
    }
    if constexpr (std::is_same_v<Total, double>) {
      if (squares && any((tally.sum > 0) & (tally.sum < kLeastSquare * 0x1p100)))
        set_float_flags(float_flags() | kOverflowFlag);
    }
    Vec<Real> result = tally.sum;
    if (sizeof(Real) == 4 || !how.roots_in_float) {
      if (!how.adds) result /= tally.count;
      if (squares) result = sqrt(result);
    } else if constexpr (sizeof(Real) == 8) {
      const Vec<float> root = sqrt(to_float(tally.sum) / to_float(tally.count));
      result = to_double(load_as<Vec<float, kLanes<double>>>(&root));
    }
    result = avoid.template from<std::is_floating_point_v<Total>>(result);
    if (rounding != Rounding::half_even) result = round_lanes(result, rounding);
    store(results + i * sizeof(Real), tally.count == 0 && how.has_nodata ? nodata : result);
  }
}

template <class Count>
Divisor count_as(int64_t count) {
  return {Element::of(Count(count)), {}};
}

}  // namespace

void converting_loop(const LoopArgs& args, const Constants& constants, Reduction::Loop loop,
                     int source_size) {
  const pool::Finishing& how = constants.finishing;
  const int size = how.total_size, output_size = size_of(how.output);
  // Finishing takes whole vectors, and up to four of totals for each.
  alignas(64) std::byte totals[kChunk * 8 + 4 * kVectorBytes], counts[kChunk * 8 + kVectorBytes],
      reals[kChunk * 8 + kVectorBytes], results[kChunk * 8];
  const int64_t chunks = ceil_div(args.length, kChunk), group = std::max<int64_t>(kChunk / args.length, 1);
  LoopArgs part = args;
  part.target = totals;
  for (int64_t line = 0; line < args.lines; line += group) {
    part.lines = std::min(group, args.lines - line);
    for (int64_t begin = 0; begin < args.length; begin += part.length) {
      const int64_t left = args.length - begin;
      part.length = left <= kChunk ? left : left < 2 * kChunk ? kChunk / 2 : kChunk;
      part.source = args.source + line * args.source_step + begin * source_size;
      part.target_step = part.length * size;
      loop(part, constants);
      const int64_t bytes = part.lines * part.target_step,
                    elements = part.lines * part.length / how.lanes_per_element;
      std::memset(totals + bytes, 0, 4 * kVectorBytes);
      if (args.counts && (line == 0 || chunks > 1)) {
        copy_lines(args.counts + begin * size, counts, part.target_step, {part.lines, 0, part.target_step});
        std::memcpy(counts + bytes, counts, kVectorBytes);
      }

      const int64_t line_bytes = part.length / how.lanes_per_element * output_size;
      std::byte* const target =
          args.target + line * args.target_step + begin / how.lanes_per_element * output_size;
      const bool is_dense = part.lines == 1 || args.target_step == line_bytes;
      const bool is_final = is_dense && how.real == how.output && elements * output_size % kVectorBytes == 0;
      how.finish(totals, args.counts ? counts : nullptr, args.divisor.count, elements,
                 is_final ? target : reals, constants);
      if (is_final) continue;
      cast(how.real, reals, how.output, is_dense ? target : results, elements);
      if (!is_dense) copy_lines(results, target, line_bytes, {part.lines, line_bytes, args.target_step});
    }
  }
}

void set_finishing(Reduction& reduction, const PoolPlan& plan, bool is_exact_in_float) {
  pool::Finishing& how = reduction.constants.finishing;
  const int size = how.total_size = reduction.total_size;
  how.lanes_per_element = reduction.lanes_per_element;
  how.output = plan.output.dtype;
  how.adds = plan.adds;
  how.has_nodata = plan.nodata.has_value();
  how.roots_in_float = plan.has_byte_roots();
  const bool has_real_totals = is_float(plan.input.dtype);
  how.real = (has_real_totals ? size == 4 : is_exact_in_float) ? DType::f32 : DType::f64;
  if (plan.nodata) {
    how.nodata = &*plan.nodata;
    how.output_marker = plan.nodata->output.as_double(how.output);
    // A mean of integers lies among its taps.
    const bool is_clear = !has_real_totals && !plan.adds && !plan.squares && how.output == plan.input.dtype &&
                          how.nodata->is_extreme();
    if (!is_clear) how.collisions = how.nodata->collisions(how.real, plan.rounding);
  }
  if (!has_real_totals) {
    how.finish = size == 2           ? finish_totals<uint16_t, float>
                 : size == 8         ? finish_totals<uint64_t, double>
                 : is_exact_in_float ? finish_totals<uint32_t, float>
                                     : finish_totals<uint32_t, double>;
  } else if (how.has_nodata) {
    how.finish = size == 4 ? finish_totals<float, float, 2> : finish_totals<double, double, 2>;
  } else {
    how.finish = size == 4 ? finish_totals<float, float> : finish_totals<double, double>;
  }
  reduction.output_size = size_of(how.output);
  reduction.divisors_multiply = true;
  if (!how.adds && !how.has_nodata) reduction.divisor = size == 8 ? count_as<double> : count_as<float>;
}

}  // namespace pyacl::cpu::PYACL_TARGET
