// The last pass of separable pooling: along rows of totals that have their margins.
#pragma once

#include <vector>

#include "cpu/pool/reduction.h"
#include "cpu/pool/separable/axis_tile.h"

namespace pyacl::cpu::pool {

// Rows of totals lie `pitch` bytes apart. The pass works in buffers of the same shape, `buffer_bytes` apart.
struct TotalRows {
  const std::byte* first_tap;  // of the first window of the first row
  int64_t count, pitch;
  std::byte* buffers;
  int64_t buffer_bytes;
};

class RowPass {
 public:
  // Chooses the cheapest way for tiles of up to `outputs` windows of `kernel` taps.
  RowPass(const WindowAxis& axis, int64_t outputs, int64_t kernel, int64_t inner, const Reduction& reduction,
          bool may_end_in_pairs);

  int buffers() const {
    return int(levels_.size()) + (picking_ == Picking::pixels) + 2 * (picking_ == Picking::bytes);
  }
  int64_t most_taps() const { return int64_t(taps_.size()); }

  // The bytes past a row's last tap that the pass may read, and write in its buffers.
  int64_t slack() const { return slack_; }

  // Does all but the last loop for `tile`, and returns that one: the caller adds where it goes.
  // `offsets` has room for most_taps(), and `state` is as for reduce_axis.
  LoopArgs prepare(const AxisTile& tile, const TotalRows& rows, int64_t* offsets, std::byte* state) const;

  // Whether that last loop must be one that joins pairs.
  bool ends_in_pairs() const { return picking_ == Picking::pairs; }

 private:
  // How outputs are picked from among the positions of a row.
  enum class Picking {
    all,     // stride 1
    pairs,   // stride 2 over one channel: neighbours join in registers
    bytes,   // compute every position, then shuffle the wanted ones together
    pixels,  // a vector or more for each output pixel
  };

  // Buffer 0 is the rows themselves.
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
    double cost;  // in loads and stores
  };

  void plan_doubling(const WindowAxis& axis);
  void plan_shrinking(const WindowAxis& axis);
  Choice cheapest_picking(const WindowAxis& axis, int64_t taps) const;
  int64_t pixels_per_shuffle(int64_t stride) const;
  void reduce_windows(const AxisTile& tile, const TotalRows& rows, LoopArgs args, bool packs) const;

  const Reduction& reduction_;
  int64_t inner_, pixel_bytes_, slack_;
  std::vector<Level> levels_;
  std::vector<Tap> taps_;
  Picking picking_ = Picking::pixels;
  bool shrinks_ = false, last_tap_is_single_ = false;
  uint8_t picks_[16] = {};
};

}  // namespace pyacl::cpu::pool
