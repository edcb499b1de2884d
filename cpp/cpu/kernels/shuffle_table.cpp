#include "cpu/kernels/shuffle_table.h"

#include <algorithm>

namespace pyacl::cpu::PYACL_TARGET {

ShuffleTable::ShuffleTable(const std::vector<Piece>& pieces, Reads reads, std::vector<int32_t>* taps)
    : first_vectors_{0} {
  for (const Piece& piece : pieces) {
    const int64_t bytes = piece.outputs.size() * reads.pixel_lanes * reads.lane_bytes;
    first_vectors_.push_back(first_vectors_.back() + ceil_div(bytes, kVectorBytes));
  }
  while (!fill(pieces, reads, taps)) continue;
}

// All groups take as many steps as the neediest. If one needs more than steps(), this raises that and fails.
bool ShuffleTable::fill(const std::vector<Piece>& pieces, Reads reads, std::vector<int32_t>* taps) {
  const int64_t total = first_vectors_.back() * steps_;
  picks_.assign(total, {splat<uint8_t>(0x80)});
  windows_.assign(total * kGroups, 0);
  if (taps) taps->assign(total * kVectorBytes / reads.lane_bytes, kNoTap);
  for (size_t index = 0; index < pieces.size(); ++index) {
    const Piece& piece = pieces[index];
    const int64_t bytes = piece.outputs.size() * reads.pixel_lanes * reads.lane_bytes;
    for (int64_t group = 0; group < ceil_div(bytes, kVectorBytes) * kGroups; ++group) {
      const int64_t offset = vector_offset(group / kGroups, bytes) + group % kGroups * kGroupBytes;
      const int needed =
          add_group(piece, reads, offset / reads.lane_bytes, first_vectors_[index] * kGroups + group, taps);
      if (needed > steps_) return steps_ = needed, false;
    }
  }
  return true;
}

int ShuffleTable::add_group(const Piece& piece, Reads reads, int64_t first_lane, int64_t group,
                            std::vector<int32_t>* taps) {
  constexpr int32_t kDone = INT32_MAX;
  struct Reader {
    int32_t tap, end, channel, next_byte;
  } lanes[kGroupBytes];
  const auto locate = [&](Reader& lane) {
    lane.next_byte = lane.tap < lane.end
                         ? (reads.indices[lane.tap] * reads.pixel_lanes + lane.channel) * reads.element_bytes
                         : kDone;
    return lane.next_byte;
  };

  const int group_lanes = kGroupBytes / reads.lane_bytes;
  int32_t pixel = int32_t(piece.outputs.begin + first_lane / reads.pixel_lanes);
  int32_t channel = int32_t(first_lane % reads.pixel_lanes), lowest = kDone;
  int count = 0;
  for (; count < group_lanes && pixel < piece.outputs.end; ++count) {
    lanes[count] = reads.starts ? Reader{reads.starts[pixel], reads.starts[pixel + 1], channel, 0}
                                : Reader{pixel, pixel + 1, channel, 0};
    lowest = std::min(lowest, locate(lanes[count]));
    if (++channel == reads.pixel_lanes) channel = 0, ++pixel;
  }

  int step = 0;
  for (; lowest != kDone; ++step) {
    const int32_t window = int32_t(std::min<int64_t>(lowest, piece.source_bytes - kGroupBytes));
    const int64_t slot = (group / kGroups * steps_ + std::min(step, steps_ - 1)) * kGroups + group % kGroups;
    uint8_t* picks = reinterpret_cast<uint8_t*>(picks_.data()) + slot * kGroupBytes;
    windows_[slot] = window;
    lowest = kDone;
    for (int index = 0; index < count; ++index) {
      Reader& lane = lanes[index];
      if (lane.next_byte != kDone && lane.next_byte - window < kGroupBytes) {
        for (int byte = 0; byte < reads.element_bytes; ++byte)
          picks[index * reads.lane_bytes + byte] = uint8_t(lane.next_byte - window + byte);
        if (taps) (*taps)[slot * group_lanes + index] = lane.tap;
        ++lane.tap;
        locate(lane);
      }
      lowest = std::min(lowest, lane.next_byte);
    }
  }
  return step;
}

}  // namespace pyacl::cpu::PYACL_TARGET
