// Rearranges bytes by a pattern that repeats, a window of 16 or 64 at a time:
//
//   rgba[..., :3]    R G B a R G B a R G B a R G B a  ->  R G B R G B R G B R G B
//   big-endian       1 0 3 2 5 4 7 6                  ->  0 1 2 3 4 5 6 7
#pragma once

#include <vector>

#include "cpu/common/lines.h"
#include "plan/picture.h"

namespace pyacl {
struct Clip;
struct PoolPlan;
struct ScalePlan;
}  // namespace pyacl

namespace pyacl::cpu {

// Stores `length` bytes at `target`: those at `picks` of the window at `source`, ORed with `fills`. A pick of
// 0x80 gives 0.
template <int Window>
struct ByteShuffle {
  uint8_t picks[Window], fills[Window];
  int32_t source, target, length;
};

template <int Window>
using ShuffleLoop = void (*)(const ByteShuffle<Window>* begin, const ByteShuffle<Window>* end,
                             const std::byte* source, std::byte* target, Lines repeats);

// A transposition of which one side is shorter than 16 bytes, such as between planes and pixels. In each
// block, `ways` windows of 16 bytes become as many others.
struct Interleaving {
  // From one of a block's windows to the next, and from one item of the long side to the next.
  struct Side {
    int64_t window_step, item_step;
  };

  int ways, block_items;
  Side source, target;
  uint8_t picks[15 * 15][16];  // for each window of the target, from each of the source
};

// A row of a frame from an even pixel on, and where its red, green and blue go.
struct YuvRow {
  const std::byte *y, *u, *v;
  uint8_t* planes[3];
  int64_t width;
  Lines lines;        // it, and maybe the next, if that shares its chroma
  bool makes_pixels;  // whether those lie side by side, from planes[0] on
  bool may_overrun;   // whether two more pixels may be read
};

// Returns how many pixels it did. It reads up to two past them.
using YuvLoop = int64_t (*)(const YuvRow&, const YuvRule&);

// What an instruction set brings to moving bytes. The scalar one has only `cast`.
struct ByteLoops {
  // It stores whole windows in order, so that each overwrites what the last one spilled.
  ShuffleLoop<16> shuffle;
  ShuffleLoop<64> shuffle_widely;  // AVX-512 only. It spills nothing

  // Transposes `rows.count` rows of `columns` items, each side at least 16 bytes. The steps are between the
  // rows of each array. Meanwhile it prefetches as many bytes from `upcoming` on, unless that is null.
  void (*transpose)(int item_size, const std::byte* source, std::byte* target, Lines rows, int64_t columns,
                    const std::byte* upcoming);

  // For `count` items along the long side, which are at least a block.
  void (*interleave)(const Interleaving&, const std::byte* source, std::byte* target, int64_t count);

  // Converts dense elements, which do not overlap. They round to nearest even; integers saturate, and take
  // NaN for 0.
  void (*cast)(DType from, const std::byte* source, DType to, std::byte* target, int64_t count);

  // For samples so many samples apart. Null unless those are the steps of a usual format; 1 and 1 are.
  YuvLoop (*yuv_loop)(const Chroma& chroma, int64_t luma_step, int64_t chroma_step);

  // times_alpha, or else over_alpha, on whole vectors of 2 or 4 channels. Returns how many bytes it did.
  int64_t (*weigh_by_alpha)(bool multiplies, int64_t channels, const uint8_t* source, uint8_t* target,
                            int64_t bytes);

  // The same in place, on the floats of a plan's working dtype. Returns how many it did.
  int64_t (*weigh_reals)(bool multiplies, const ScalePlan& plan, std::byte* values, int64_t count);

  // Clips `count` results in place, unless they are less than a vector. Returns how many it did.
  int64_t (*clip)(const Clip& clip, std::byte* results, int64_t count);

  // Turns elements that a pooling has picked into the result's levels, in place.
  void (*requantize)(const PoolPlan& plan, void* elements, int64_t count);
};

class BytePattern {
 public:
  static constexpr int kMostBytes = 2048, kNarrow = 16, kWide = 64;

  // A target byte: the source's at `offset`, or else `fill`.
  struct Byte {
    int32_t offset;
    bool is_fill = false;
    std::byte fill{};
  };

  // The window for a pattern that may read, and that writes, so many bytes.
  static int window_for(int64_t readable, int64_t written, const ByteLoops& loops) {
    return loops.shuffle_widely && readable >= kWide && written > 2 * kNarrow ? kWide : kNarrow;
  }

  // Every byte of `readable`, which is at least a window long, may be read.
  BytePattern(const std::vector<Byte>& bytes, Range readable, int window, const ByteLoops& loops);

  // Writes no other byte than the pattern's, in each repeat.
  void run(const std::byte* source, std::byte* target, Lines repeats) const;

  // Quicker, but up to a window of bytes after each repeat may be written too.
  void run_spilling(const std::byte* source, std::byte* target, Lines repeats) const {
    if (narrow_.empty())
      return wide_loop_(wide_.data(), wide_.data() + wide_.size(), source, target, repeats);
    narrow_loop_(narrow_.data(), narrow_.data() + narrow_.size(), source, target, repeats);
  }

  int64_t table_bytes() const {
    return int64_t(narrow_.size() * sizeof narrow_[0] + wide_.size() * sizeof wide_[0]);
  }

 private:
  std::vector<ByteShuffle<kNarrow>> narrow_;  // one of these is empty
  std::vector<ByteShuffle<kWide>> wide_;
  ShuffleLoop<kNarrow> narrow_loop_;
  ShuffleLoop<kWide> wide_loop_;
  int64_t bytes_;
};

}  // namespace pyacl::cpu
