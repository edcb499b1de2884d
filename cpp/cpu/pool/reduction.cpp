#include "cpu/pool/reduction.h"

#include "cpu/float_state.h"
#include "cpu/pool/lines.h"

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

}  // namespace pyacl::cpu::pool
