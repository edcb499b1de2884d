#include "cpu/geometry/pool/reduction.h"

#include "cpu/geometry/pool/row_taps.h"
#include "cpu/runtime/float_state.h"

namespace pyacl::cpu::pool {

Element Reduction::total_of(Element element) const {
  const DefaultFloatModes modes;
  std::byte elements[kWidestVector], totals[kWidestVector];
  fill(elements, lanes, element, element_size);
  const int64_t tap = 0;
  gather({elements, totals, &tap, 1, lanes, neutral}, constants);
  Element total;
  std::memcpy(&total.bits, totals, total_size);
  return total;
}

const FusedLoops* Reduction::fused_for(const WindowAxis& axis) const {
  if (axis.is_adaptive() || axis.dilation != 1 || requantize) return nullptr;
  for (const FusedLoops& loops : fused) {
    if (loops.kernel == axis.kernel && loops.stride == axis.stride) return &loops;
  }
  return nullptr;
}

void write_divisors(const Reduction& reduction, const WindowAxis& width, int64_t inner, int64_t rows,
                    int64_t length, std::byte* counts, std::byte* reciprocals) {
  const int size = reduction.total_size;
  for_each_alike({0, width.outputs}, width.interior(), [&](Range alike) {
    const Divisor divisor = reduction.divisor(rows * width.divisor(alike.begin));
    const int64_t begin = alike.begin * inner, end = alike.end == width.outputs ? length : alike.end * inner;
    fill(counts + begin * size, end - begin, divisor.count, size);
    fill(reciprocals + begin * size, end - begin, divisor.reciprocal, size);
  });
}

}  // namespace pyacl::cpu::pool
