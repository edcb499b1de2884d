// The loop of a pool::BlockScan.
#pragma once

#include "cpu/pool/loops/tap_loops.h"

namespace pyacl::cpu::PYACL_TARGET {

// From the second vector where the first has no lane that far away.
template <int By>
constexpr int moved_lane(int lane, int lanes) {
  return lane - By >= 0 && lane - By < lanes ? lane - By : lanes + lane;
}

template <int Pixel>
constexpr int first_pixel(int lane, int) {
  return lane % Pixel;
}
template <int Pixel>
constexpr int last_pixel(int lane, int lanes) {
  return lanes - Pixel + lane % Pixel;
}

// Each pixel of `By` lanes joined with all those before it, or if that is negative, after it.
template <class Join, int By, class V>
PYACL_INLINE V scan_lanes(V totals) {
  if constexpr (By * By < kLanesOf<V> * kLanesOf<V>) {
    const V moved = shuffle<moved_lane<By>>(totals, splat(Join::kNeutral));
    return scan_lanes<Join, 2 * By>(Join::join(totals, moved));
  } else {
    return totals;
  }
}

template <class Join, int Pixel = 1>
void block_scan_loop(const pool::BlockScan& given) {
  using Total = typename Join::Total;
  if constexpr (Pixel < std::min(pool::BlockScan::kWidestPixel, kLanes<Total>)) {
    if (given.pixel_lanes > Pixel) return block_scan_loop<Join, 2 * Pixel>(given);
  }
  assert(given.pixel_lanes == Pixel);
  using V = Vec<Total>;
  using Index = SignedOfSize<sizeof(Total)>;
  constexpr int64_t kBytes = sizeof(V);
  const pool::BlockScan block_scan = given;
  const V neutral = splat(Join::kNeutral);
  const V is_spare = V(iota<Index>() >= Index(kLanes<Total> - block_scan.spare));
  const int64_t block = block_scan.block_vectors * kBytes;
  for (int64_t i = 0, begin = 0; i < block_scan.blocks; ++i, begin += block) {
    V carried = block_scan.middles ? load_as<V>(block_scan.middles + i * kBytes) : neutral;
    if (block_scan.spare > 0)
      carried =
          Join::join(carried, mask_select(is_spare, load_as<V>(block_scan.lasts + begin - kBytes), neutral));
    carried = scan_lanes<Join, -Pixel>(carried);
    carried = shuffle<first_pixel<Pixel>>(carried, carried);
    for (int64_t x = begin + block - kBytes; x >= begin; x -= kBytes) {
      prefetch(block_scan.firsts + x, block_scan.ahead);
      const V rest = scan_lanes<Join, -Pixel>(load_as<V>(block_scan.firsts + x));
      store(block_scan.target + x, Join::join(carried, rest));
      carried = Join::join(carried, shuffle<first_pixel<Pixel>>(rest, rest));
    }
    carried = neutral;
    for (int64_t x = begin; x < begin + block; x += kBytes) {
      prefetch(block_scan.lasts + x, block_scan.ahead), prefetch(block_scan.results, x);
      const V start = scan_lanes<Join, Pixel>(load_as<V>(block_scan.lasts + x));
      store(block_scan.target + x, Join::join(load_as<V>(block_scan.target + x), Join::join(carried, start)));
      carried = Join::join(carried, shuffle<last_pixel<Pixel>>(start, start));
    }
  }
}

}  // namespace pyacl::cpu::PYACL_TARGET
