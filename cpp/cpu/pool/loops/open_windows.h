// Windows that share the lines which pass through registers.
#pragma once

#include <algorithm>

#include "cpu/pool/loops/joins.h"

namespace pyacl::cpu::PYACL_TARGET {

template <class Join, int Count, class V>
PYACL_INLINE V join_all(const V* totals) {
  if constexpr (Count == 1) {
    return totals[0];
  } else {
    return Join::join(join_all<Join, Count / 2>(totals),
                      join_all<Join, Count - Count / 2>(totals + Count / 2));
  }
}

// The totals of the windows that are open as lines pass by. Each line joins all that hold it:
//
//   lines     0 1 2 3 4 5 6      kernel 3, stride 2
//   windows   '-0-'   '-2-'
//                 '-1-'
template <class Join, int Kernel, int Stride, class V = Vec<typename Join::Total>>
struct OpenWindows {
  static constexpr int kKept = Kernel - Stride;
  static_assert(Stride == 1 || kKept <= 1, "one window opens and one closes at a time");
  V totals[std::max(kKept, 1)];  // the oldest first

  // Line `index` of the kKept that come before the first window's last.
  PYACL_INLINE void prime(int index, V line) {
    PYACL_UNROLL
    for (int i = 0; i < kKept; ++i) {
      if (i <= index) totals[i] = i < index ? Join::join(totals[i], line) : line;
    }
  }

  // The total of the window that the next `Stride` lines close.
  PYACL_INLINE V close(const V* lines) {
    const V fresh = join_all<Join, Stride>(lines), closed = kKept ? Join::join(totals[0], fresh) : fresh;
    PYACL_UNROLL
    for (int i = 0; i + 1 < kKept; ++i) totals[i] = Join::join(totals[i + 1], fresh);
    if (kKept) totals[std::max(kKept - 1, 0)] = lines[Stride - 1];
    return closed;
  }
};

}  // namespace pyacl::cpu::PYACL_TARGET
