#include "cpu/common/shuffle_table.h"

#include <algorithm>

namespace pyacl::cpu::PYACL_TARGET {

// Takes the lanes of one group through their taps.
class ShuffleTable::GroupReader {
 public:
  // The group begins `offset` bytes into the segment.
  GroupReader(const Segment& segment, Reads reads, int64_t offset, int group_bytes, int window_bytes)
      : reads_(reads),
        window_bytes_(window_bytes),
        last_window_(int32_t(segment.source_bytes - window_bytes)) {
    const int32_t first_lane = int32_t(offset) / reads.lane_bytes, most = group_bytes / reads.lane_bytes;
    int32_t pixel = int32_t(segment.outputs.begin) + first_lane / reads.pixel_lanes,
            channel = first_lane % reads.pixel_lanes;
    for (; count_ < most && pixel < segment.outputs.end; ++count_) {
      Reader& lane = lanes_[count_];
      lane = reads.starts ? Reader{reads.starts[pixel], reads.starts[pixel + 1], channel, 0}
                          : Reader{pixel, pixel + 1, channel, 0};
      locate(lane);
      lowest_ = std::min(lowest_, lane.next_byte);
      if (++channel == reads.pixel_lanes) {
        channel = 0;
        ++pixel;
      }
    }
  }

  bool is_done() const { return lowest_ == kDone; }

  // The bytes that the lanes' next taps span.
  int32_t spread() const {
    int32_t end = lowest_;
    for (int index = 0; index < count_; ++index)
      if (lanes_[index].next_byte != kDone)
        end = std::max(end, lanes_[index].next_byte + reads_.element_bytes);
    return end - lowest_;
  }

  int32_t next_window() const { return std::min(lowest_, last_window_); }

  // `picks` and `taps` are the group's, and may be null.
  void step(int32_t window, uint8_t* picks, int32_t* taps) {
    const int count = count_, element_bytes = reads_.element_bytes, lane_bytes = reads_.lane_bytes;
    int32_t lowest = kDone;
    for (int index = 0; index < count; ++index) {
      Reader& lane = lanes_[index];
      const uint32_t place = uint32_t(lane.next_byte - window);
      if (place < window_bytes_ && lane.next_byte != kDone) {
        for (int byte = 0; picks && byte < element_bytes; ++byte)
          picks[index * lane_bytes + byte] = uint8_t(place + byte);
        if (taps) taps[index] = lane.tap;
        ++lane.tap;
        locate(lane);
      }
      lowest = std::min(lowest, lane.next_byte);
    }
    lowest_ = lowest;
  }

  int loads_left(int reuse) {
    int loads = 0;
    for (; !is_done(); ++loads) {
      const int32_t window = next_window();
      for (int again = 0; again < reuse; ++again) step(window, nullptr, nullptr);
    }
    return loads;
  }

 private:
  static constexpr int32_t kDone = INT32_MAX;
  struct Reader {
    int32_t tap, end, channel, next_byte;
  };

  void locate(Reader& lane) const {
    lane.next_byte = lane.tap < lane.end ? (reads_.indices[lane.tap] * reads_.pixel_lanes + lane.channel) *
                                               reads_.element_bytes
                                         : kDone;
  }

  const Reads reads_;
  const uint32_t window_bytes_;
  const int32_t last_window_;
  Reader lanes_[kGroupBytes];
  int count_ = 0;
  int32_t lowest_ = kDone;
};

ShuffleTable::ShuffleTable(const std::vector<Segment>& segments, Reads reads, std::vector<int32_t>* taps)
    : group_bytes_(reads.starts ? kNarrowWindowBytes : kGroupBytes), first_vectors_{0} {
  const int64_t pixel_bytes = reads.pixel_lanes * reads.lane_bytes;
  for (const Segment& segment : segments)
    first_vectors_.push_back(first_vectors_.back() +
                             ceil_div(segment.outputs.size() * pixel_bytes, kVectorBytes));

  if (reads.starts) choose_steps(segments, reads);
  while (!fill(segments, reads, taps)) continue;
  if (group_bytes_ > kGroupBytes) {  // picks name lanes
    for (Picks& picks : picks_) picks.bytes = as<uint8_t>((as<uint32_t>(picks.bytes) & 0xff) / 4);
  }
}

void ShuffleTable::choose_steps(const std::vector<Segment>& segments, Reads reads) {
  const int pixel_bytes = reads.pixel_lanes * reads.lane_bytes;
  int spread = 0, taps = 1;
  bool may_widen = kHasWideWindows;
  for (const Segment& segment : segments) {
    may_widen &= segment.source_bytes >= kWidestWindowBytes;
    for (int64_t i = segment.outputs.begin; i < segment.outputs.end; ++i)
      taps = std::max(taps, reads.starts[i + 1] - reads.starts[i]);
    const int64_t bytes = segment.outputs.size() * pixel_bytes;
    for (int64_t next = 0; next < bytes; next += group_bytes_) {
      const int64_t offset = vector_offset(next / kVectorBytes, bytes) + next % kVectorBytes;
      spread = std::max(spread, GroupReader(segment, reads, offset, group_bytes_, group_bytes_).spread());
    }
  }
  // The steps for which one window has a tap for every lane.
  const auto full_steps = [&](int bytes) { return bytes < spread ? 0 : (bytes - spread) / pixel_bytes + 1; };
  // Whole vectors nearly always cross a cache line, so they had better serve twice.
  const bool is_whole = group_bytes_ > kGroupBytes;
  window_bytes_ =
      may_widen && full_steps(group_bytes_) < std::min(1 + is_whole, taps) ? 2 * group_bytes_ : group_bytes_;

  // Judged by the first groups. The load of a narrow window costs about as much as a step.
  const Segment& sample = segments[0];
  const int64_t bytes = std::min<int64_t>(sample.outputs.size() * pixel_bytes, 16 * group_bytes_);
  const int full = full_steps(window_bytes_), many = full ? int(ceil_div(taps, ceil_div(taps, full))) : taps;
  int least_cost = INT32_MAX;
  for (const int reuse : {1, 2, reads.takes_any_reuse && many > 2 ? many : 0}) {
    int loads = 1;
    for (int64_t offset = 0; reuse && offset < bytes; offset += group_bytes_)
      loads =
          std::max(loads, GroupReader(sample, reads, offset, group_bytes_, window_bytes_).loads_left(reuse));
    const int cost = loads * (window_bytes_ / group_bytes_ + reuse);
    if (reuse && cost < least_cost) least_cost = cost, loads_ = loads, reuse_ = reuse;
  }
}

// All groups take as many loads as the neediest. If one needs more than loads(), this raises that and fails.
bool ShuffleTable::fill(const std::vector<Segment>& segments, Reads reads, std::vector<int32_t>* taps) {
  const int64_t total = first_vectors_.back() * loads_, groups = kVectorBytes / group_bytes_,
                group_lanes = group_bytes_ / reads.lane_bytes;
  picks_.assign(total * reuse_, {splat<uint8_t>(0x80)});
  windows_.assign(total * kGroups, 0);
  if (taps) taps->assign(total * reuse_ * groups * group_lanes, kNoTap);
  for (size_t index = 0; index < segments.size(); ++index) {
    const int64_t bytes = segments[index].outputs.size() * reads.pixel_lanes * reads.lane_bytes;
    for (int64_t vector = first_vectors_[index]; vector < first_vectors_[index + 1]; ++vector) {
      for (int group = 0; group < groups; ++group) {
        GroupReader reader(segments[index], reads,
                           vector_offset(vector - first_vectors_[index], bytes) + group * group_bytes_,
                           group_bytes_, window_bytes_);
        for (int64_t load = vector * loads_; load < (vector + 1) * loads_ && !reader.is_done(); ++load) {
          const int32_t window = windows_[load * kGroups + group] = reader.next_window();
          for (int64_t step = load * reuse_; step < (load + 1) * reuse_; ++step) {
            reader.step(window, reinterpret_cast<uint8_t*>(&picks_[step]) + group * group_bytes_,
                        taps ? taps->data() + (step * groups + group) * group_lanes : nullptr);
          }
        }
        if (!reader.is_done()) return loads_ += reader.loads_left(reuse_), false;
      }
    }
  }
  return true;
}

}  // namespace pyacl::cpu::PYACL_TARGET
