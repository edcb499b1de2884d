// Rearranges bytes by a pattern that repeats, 16 at a time:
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

// Stores the bytes at `picks` of the 16 at `source`, ORed with `fills`. A pick of 0x80 gives 0.
struct ByteShuffle {
  uint8_t picks[16], fills[16];
  int32_t source, target;
};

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
  bool makes_pixels;  // whether those lie side by side, from planes[0] on
};

// Returns how many pixels it did. It leaves at least the last two, as it reads up to them.
using YuvLoop = int64_t (*)(const YuvRow&, const YuvRule&);

// What an instruction set brings to moving bytes. The scalar one has only `cast`.
struct ByteLoops {
  // In order, so that each store overwrites what the last one spilled.
  void (*shuffle)(const ByteShuffle* begin, const ByteShuffle* end, const std::byte* source,
                  std::byte* target, Lines repeats);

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
  static constexpr int kMostBytes = 2048, kWindow = 16;

  // A target byte: the source's at `offset`, or else `fill`.
  struct Byte {
    int32_t offset;
    bool is_fill = false;
    std::byte fill{};
  };

  // Every byte of `readable`, which is at least kWindow long, may be read.
  BytePattern(const std::vector<Byte>& bytes, Range readable, const ByteLoops& loops);

  // Writes no other byte than the pattern's, in each repeat.
  void run(const std::byte* source, std::byte* target, Lines repeats) const;

  // Quicker, but up to kWindow bytes after each repeat are written too.
  void run_spilling(const std::byte* source, std::byte* target, Lines repeats) const {
    loop_(shuffles_.data(), shuffles_.data() + shuffles_.size(), source, target, repeats);
  }

  int64_t table_bytes() const { return int64_t(shuffles_.size() * sizeof(ByteShuffle)); }

 private:
  std::vector<ByteShuffle> shuffles_;
  int64_t bytes_;
  decltype(ByteLoops::shuffle) loop_;
};

}  // namespace pyacl::cpu
