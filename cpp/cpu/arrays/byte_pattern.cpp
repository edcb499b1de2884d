#include "cpu/arrays/byte_pattern.h"

#include <algorithm>

namespace pyacl::cpu {

BytePattern::BytePattern(const std::vector<Byte>& bytes, Range readable, const ByteLoops& loops)
    : bytes_(int64_t(bytes.size())), loop_(loops.shuffle) {
  for (int64_t begin = 0, end; begin < bytes_; begin = end) {
    // As many bytes as one window holds.
    int64_t lowest = readable.end, highest = readable.begin;
    for (end = begin; end < std::min(begin + kWindow, bytes_); ++end) {
      if (bytes[end].is_fill) continue;
      const int64_t offset = bytes[end].offset;
      if (std::max(highest, offset) - std::min(lowest, offset) >= kWindow) break;
      lowest = std::min(lowest, offset);
      highest = std::max(highest, offset);
    }
    ByteShuffle shuffle{{}, {}, int32_t(std::min(lowest, readable.end - kWindow)), int32_t(begin)};
    for (int64_t i = begin; i < end; ++i) {
      shuffle.picks[i - begin] = bytes[i].is_fill ? 0x80 : uint8_t(bytes[i].offset - shuffle.source);
      shuffle.fills[i - begin] = uint8_t(bytes[i].fill);
    }
    shuffles_.push_back(shuffle);
  }
}

void BytePattern::run(const std::byte* source, std::byte* target, Lines repeats) const {
  // A repeat whose last store would spill past what is ours goes through a copy.
  const int64_t spill = shuffles_.back().target + kWindow - bytes_;
  const int64_t copied = spill == 0                      ? 0
                         : repeats.target_step == bytes_ ? ceil_div(spill, bytes_)
                                                         : repeats.count;
  const int64_t direct = std::max<int64_t>(repeats.count - copied, 0);
  run_spilling(source, target, {direct, repeats.source_step, repeats.target_step});
  for (int64_t i = direct; i < repeats.count; ++i) {
    std::byte spilled[kMostBytes + kWindow];
    run_spilling(source + i * repeats.source_step, spilled, {1, 0, 0});
    std::memcpy(target + i * repeats.target_step, spilled, bytes_);
  }
}

}  // namespace pyacl::cpu
