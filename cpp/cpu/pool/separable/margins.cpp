#include "cpu/pool/separable/margins.h"

namespace pyacl::cpu::pool {
namespace {

// `source` is the pixel that goes first, and the others lie before it.
void copy_mirrored(const Reduction& r, const std::byte* source, std::byte* target, int64_t count,
                   int64_t pixel, Lines rows) {
  int64_t done = 0;
  if (pixel <= 8 && count * pixel >= 16) {
    const int64_t together = 16 / pixel, bytes = together * pixel, runs = (count * pixel - 16) / bytes + 1;
    uint8_t picks[16] = {};
    for (int64_t i = 0; i < together; ++i) {
      for (int64_t j = 0; j < pixel; ++j) picks[i * pixel + j] = uint8_t((together - 1 - i) * pixel + j);
    }
    r.decimate(source + pixel - bytes, target, {runs, -bytes, bytes}, rows, picks);
    done = runs * together;
  }
  Lines along{count - done, -pixel, pixel};
  if (rows.count > along.count) std::swap(along, rows);
  for (int64_t i = 0; i < rows.count; ++i)
    copy_lines(source - done * pixel + i * rows.source_step, target + done * pixel + i * rows.target_step,
               pixel, along);
}

void copy_repeated(const std::byte* source, std::byte* target, int64_t count, int64_t pixel, Lines rows) {
  copy_lines(source, target, pixel, rows);
  for (int64_t done = 1; done < count; done *= 2) {
    copy_lines(target, target + done * pixel, std::min(done, count - done) * pixel,
               {rows.count, rows.target_step, rows.target_step});
  }
}

}  // namespace

Filler::Filler(const Reduction& reduction, std::array<Element, 2> totals) {
  const int size = reduction.total_size;
  fill(bytes, kWidestVector / size, totals[0], size);
  for (int i = size; reduction.lanes_per_element == 2 && i < kWidestVector; i += 2 * size)
    std::memcpy(bytes + i, &totals[1].bits, size);
}

void Filler::write(std::byte* target, int64_t size, int64_t lines, int64_t pitch) const {
  const int64_t whole = (size - 1) / kWidestVector * kWidestVector;
  for (int64_t line = 0; whole > 0 && line < lines; ++line) {
    for (int64_t at = 0; at < whole; at += kWidestVector)
      std::memcpy(target + line * pitch + at, bytes, kWidestVector);
  }
  copy_short_lines(bytes, target + whole, size - whole, {lines, 0, pitch});
}

void unfold_rows(const Reduction& r, const AxisTile& tile, int64_t pixel, const std::byte* held,
                 std::byte* unfolded, Lines rows, const Filler& neutral) {
  const WindowAxis& axis = tile.axis;
  const Range positions = tile.positions();
  const int64_t size = axis.size, padded = size + axis.after;
  for (int64_t x = positions.begin, count; x < positions.end; x += count) {
    std::byte* target = unfolded + (x - positions.begin) * pixel;
    count = std::min(positions.end, x < 0 ? 0 : x < size ? size : x < padded ? padded : positions.end) - x;
    const int64_t index = x < padded ? axis.source(x) : kOutside;
    if (index == kOutside) {
      neutral.write(target, count * pixel, rows.count, rows.target_step);
      continue;
    }
    const std::byte* source = held + tile.slot(x) * pixel;
    const int64_t direction = count == 1 || axis.border == Border::wrap ? 1 : axis.source(x + 1) - index;
    if (direction == 1) {
      count = std::min(count, size - index);
      if (source != target) copy_lines(source, target, count * pixel, rows);
    } else if (direction == -1) {
      count = std::min(count, index + 1);
      copy_mirrored(r, source, target, count, pixel, rows);
    } else {
      if (axis.border == Border::symmetric && size > 1) count = 1;
      copy_repeated(source, target, count, pixel, rows);
    }
  }
}

}  // namespace pyacl::cpu::pool
