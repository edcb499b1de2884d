#include "cpu/pool/separable/axis_tile.h"

namespace pyacl::cpu::pool {

void AxisTile::hold_sources(int64_t least) {
  const int64_t size = axis.size;
  Range read = positions();
  read.end = std::min(read.end, size + axis.after);
  const int64_t length = read.size();
  const bool mirrors_or_wraps = repeats_input(axis.border) && axis.border != Border::replicate;
  if (mirrors_or_wraps && length > 0 && (read.begin < 0 || read.end > size)) {
    if (length + 2 * least >= size) return;
    const int64_t first = axis.source(read.begin), last = axis.source(read.end - 1);
    read = {std::min(first, last), std::max(first, last) + 1};
    if (axis.border == Border::wrap && last < first) {
      held[0] = {std::min(first, size - least), size};
      held[1] = {0, std::max(last + 1, least)};
      return;
    }
    // A mirror that lies among the positions is at one end or the other.
    if (read.size() < length) (first + last < length ? read.begin = 0 : read.end = size);
  }
  least = std::min(least, size);
  read.begin = std::clamp<int64_t>(read.begin, 0, size - least);
  held[0] = {read.begin, std::clamp(read.end, read.begin + least, size)};
}

}  // namespace pyacl::cpu::pool
