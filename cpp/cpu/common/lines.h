// Moving and filling lines of bytes.
#pragma once

#include <algorithm>

#include "core/tensor.h"
#include "cpu/tuning.h"

namespace pyacl::cpu {

// `count` lines, so many bytes apart in a source and in a target.
struct Lines {
  int64_t count, source_step, target_step;
};

// For steps whose last may leave the array.
template <class T>
inline __attribute__((always_inline)) T* moved_by(T* pointer, int64_t bytes) {
  return reinterpret_cast<T*>(reinterpret_cast<uintptr_t>(pointer) + bytes);
}

// Writes `count` copies of a value of `size` bytes.
inline void fill(std::byte* target, int64_t count, Element value, int size) {
  uint64_t word = value.bits;
  for (int bytes = size; bytes < 8; bytes *= 2) word |= word << 8 * bytes;
  const uint64_t words[4] = {word, word, word, word};
  int64_t left = count * size;
  for (; left >= 32; left -= 32, target += 32) std::memcpy(target, words, 32);
  for (; left >= 8; left -= 8, target += 8) std::memcpy(target, &word, 8);
  for (; left > 0; --left, word >>= 8) *target++ = std::byte(word);
}

// Copies lines of up to 2 * Bytes bytes, each as two moves that overlap.
template <int Bytes = 32>
void copy_short_lines(const std::byte* source, std::byte* target, int64_t bytes, Lines lines) {
  if constexpr (Bytes > 1) {
    if (bytes < Bytes) return copy_short_lines<Bytes / 2>(source, target, bytes, lines);
  }
  for (int64_t line = 0; line < lines.count; ++line) {
    const std::byte* from = source + line * lines.source_step;
    std::byte* to = target + line * lines.target_step;
    std::memcpy(to, from, Bytes);
    std::memcpy(to + bytes - Bytes, from + bytes - Bytes, Bytes);
  }
}

inline void copy_lines(const std::byte* source, std::byte* target, int64_t bytes, Lines lines) {
  if (lines.source_step == bytes && lines.target_step == bytes) {
    std::memcpy(target, source, lines.count * bytes);
  } else if (bytes <= 64) {
    copy_short_lines(source, target, bytes, lines);
  } else {
    for (int64_t line = 0; line < lines.count; ++line) {
      std::memcpy(target + line * lines.target_step, source + line * lines.source_step, bytes);
    }
  }
}

}  // namespace pyacl::cpu
