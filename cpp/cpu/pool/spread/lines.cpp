#include "cpu/pool/spread/lines.h"

#include <numeric>

namespace pyacl::cpu::spread {

void WindowLines::list(const WindowAxis& axis, const std::byte* first, int64_t step,
                       const std::byte* border) {
  const Range interior = axis.interior();
  const auto counted = [&](int64_t output) {
    if (output >= interior.begin && output < interior.end)
      return Window{output * axis.stride - axis.before, axis.kernel};
    return counted_taps(axis, output);
  };
  const int64_t dilation = axis.dilation, begin = axis.window(0).start;
  const Window last = axis.window(axis.outputs - 1);
  const int64_t end = last.start + (axis.is_adaptive() ? last.count : axis.span()),
                length = ceil_div(end - begin, dilation);
  lines.resize(length * dilation);
  for (int64_t phase = 0, line = 0; phase < dilation; ++phase) {
    for (int64_t i = 0; i < length; ++i) {
      const int64_t index = axis.source(begin + phase + i * dilation);
      lines[line++] = index == kOutside ? border : first + index * step;
    }
  }
  windows.resize(axis.outputs);
  for (int64_t output = 0; output < axis.outputs; ++output) {
    const auto [start, count] = counted(output);
    const int64_t line =
        dilation == 1 ? start - begin : (start - begin) % dilation * length + (start - begin) / dilation;
    windows[output] = {line, line + count};
  }
  const int64_t common = std::gcd(axis.stride, dilation);
  spacing = dilation / common;
  overlap = !axis.is_adaptive() && axis.outputs > 1 && axis.kernel > 4 * (axis.stride / common);
}

}  // namespace pyacl::cpu::spread
