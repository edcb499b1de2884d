#include "cpu/pool/reduction.h"

#include "cpu/pool/row_taps.h"
#include "cpu/runtime/float_state.h"

namespace pyacl::cpu::pool {

std::array<Element, 2> Reduction::totals_of(Element element) const {
  const DefaultFloatModes modes;
  std::byte elements[kWidestVector], totals[kWidestVector];
  fill(elements, lanes / lanes_per_element, element, input_size * lanes_per_element);
  reduce_input({elements, totals, kOneTap, lanes, neutral}, constants);
  std::array<Element, 2> pair;
  for (int lane = 0; lane < 2; ++lane) std::memcpy(&pair[lane].bits, totals + lane * total_size, total_size);
  return pair;
}

const FusedLoops* Reduction::fused_for(const WindowAxis& axis) const {
  if (axis.is_adaptive() || axis.dilation != 1 || requantize) return nullptr;
  for (const FusedLoops& loops : fused) {
    if (loops.kernel == axis.kernel && loops.stride == axis.stride) return &loops;
  }
  return nullptr;
}

void write_divisors(const Reduction& reduction, const WindowAxis& width, Range columns, int64_t inner,
                    int64_t rows, int64_t length, std::byte* counts, std::byte* reciprocals) {
  with_bits(reduction.total_size, [&](auto tag) {
    using Bits = typename decltype(tag)::type;
    for_each_alike(columns, width.fully_divided(), [&](Range alike) {
      const Divisor divisor = reduction.divisor(rows * width.divisor(alike.begin));
      const int64_t begin = (alike.begin - columns.begin) * inner;
      const int64_t end = alike.end == columns.end ? length : begin + alike.size() * inner;
      std::fill_n(reinterpret_cast<Bits*>(counts) + begin, end - begin, Bits(divisor.count.bits));
      std::fill_n(reinterpret_cast<Bits*>(reciprocals) + begin, end - begin, Bits(divisor.reciprocal.bits));
    });
  });
}

}  // namespace pyacl::cpu::pool
