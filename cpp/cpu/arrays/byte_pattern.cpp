#include "cpu/arrays/byte_pattern.h"

#include <algorithm>

namespace pyacl::cpu {

namespace {

template <int Window>
std::vector<ByteShuffle<Window>> shuffles_for(const std::vector<BytePattern::Byte>& bytes, Range readable) {
  std::vector<ByteShuffle<Window>> shuffles;
  const auto count = int64_t(bytes.size());
  for (int64_t begin = 0, end; begin < count; begin = end) {
    // As many bytes as one window holds.
    int64_t lowest = readable.end, highest = readable.begin;
    for (end = begin; end < std::min(begin + Window, count); ++end) {
      if (bytes[end].is_fill) continue;
      const int64_t offset = bytes[end].offset;
      if (std::max(highest, offset) - std::min(lowest, offset) >= Window) break;
      lowest = std::min(lowest, offset);
      highest = std::max(highest, offset);
    }
    ByteShuffle<Window> shuffle{
        {}, {}, int32_t(std::min(lowest, readable.end - Window)), int32_t(begin), int32_t(end - begin)};
    for (int64_t i = begin; i < end; ++i) {
      shuffle.picks[i - begin] = bytes[i].is_fill ? 0x80 : uint8_t(bytes[i].offset - shuffle.source);
      shuffle.fills[i - begin] = uint8_t(bytes[i].fill);
    }
    shuffles.push_back(shuffle);
  }
  return shuffles;
}

}  // namespace

BytePattern::BytePattern(const std::vector<Byte>& bytes, Range readable, int window, const ByteLoops& loops)
    : narrow_loop_(loops.shuffle), wide_loop_(loops.shuffle_widely), bytes_(int64_t(bytes.size())) {
  if (window == kWide) wide_ = shuffles_for<kWide>(bytes, readable);
  if (window == kNarrow) narrow_ = shuffles_for<kNarrow>(bytes, readable);
}

void BytePattern::run(const std::byte* source, std::byte* target, Lines repeats) const {
  // A repeat whose last store would spill past what is ours goes through a copy.
  const int64_t spill = narrow_.empty() ? 0 : kNarrow - narrow_.back().length;
  const int64_t copied = spill == 0                      ? 0
                         : repeats.target_step == bytes_ ? ceil_div(spill, bytes_)
                                                         : repeats.count;
  const int64_t direct = std::max<int64_t>(repeats.count - copied, 0);
  run_spilling(source, target, {direct, repeats.source_step, repeats.target_step});
  for (int64_t i = direct; i < repeats.count; ++i) {
    std::byte spilled[kMostBytes + kNarrow];
    run_spilling(source + i * repeats.source_step, spilled, {1, 0, 0});
    std::memcpy(target + i * repeats.target_step, spilled, bytes_);
  }
}

}  // namespace pyacl::cpu
