// The second pass of separable pooling: along rows of totals that have their margins.
#pragma once

#include <vector>

#include "cpu/geometry/pool/reduction.h"
#include "plan/window.h"

namespace pyacl::cpu::pool {

// Rows of totals lie `pitch` bytes apart, and the pass works in further buffers of the same shape
// that follow the first, `buffer_bytes` apart.
struct TotalRows {
  std::byte* first_tap;  // of the first window of the first row
  int64_t count, pitch, buffer_bytes;
};

class RowPass {
 public:
  // Chooses the cheapest way for this geometry.
  RowPass(const WindowAxis& axis, int64_t inner, const Reduction& reduction);

  int buffers() const {
    return 1 + int(levels_.size()) + (picking_ == Picking::pixels) + 2 * (picking_ == Picking::bytes);
  }
  double cost_per_pixel() const { return cost_; }
  int64_t most_taps() const { return int64_t(taps_.size()); }

  // Does all but the last sweep for `tile`, a part of the axis, and returns that one: the caller adds
  // where it goes. `offsets` has room for most_taps() and 8 more.
  Sweep prepare(const WindowAxis& tile, const TotalRows& rows, int64_t* offsets) const;

  Reduction::Loop last_loop() const {
    return picking_ == Picking::pairs ? reduction_.finish_pairs : reduction_.finish;
  }

 private:
  // How outputs are picked from among the positions of a row.
  enum class Picking {
    all,     // stride 1
    pairs,   // stride 2 over one channel: neighbours join in registers
    bytes,   // compute every position, then shuffle the wanted ones together
    pixels,  // a vector or more for each output pixel
  };

  struct Tap {
    int buffer;
    int64_t position;
  };

  // Buffer i + 1 joins `radix` taps of buffer i, `spacing` pixels apart, so that long windows take few steps.
  struct Level {
    int64_t radix, spacing;
  };

  struct Choice {
    Picking picking;
    double cost;
  };

  Choice cheapest_picking(const WindowAxis& axis, int64_t taps) const;
  int64_t pixels_per_shuffle(int64_t stride) const;
  void fold_pixels(const WindowAxis& tile, const TotalRows& rows, Sweep sweep) const;

  const Reduction& reduction_;
  int64_t inner_, pixel_bytes_;
  std::vector<Level> levels_;
  std::vector<Tap> taps_;
  Picking picking_;
  bool last_tap_is_single_ = false;
  double cost_;  // in loads and stores
  uint8_t picks_[16] = {};
};

}  // namespace pyacl::cpu::pool
