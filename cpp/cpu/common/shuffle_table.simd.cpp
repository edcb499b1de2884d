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
    : group_bytes_(reads.starts && kTapWindows == Windows::whole ? kVectorBytes : kGroupBytes),
      first_vectors_{0} {
  const int64_t pixel_bytes = reads.pixel_lanes * reads.lane_bytes;
  for (const Segment& segment : segments)
    first_vectors_.push_back(first_vectors_.back() +
                             ceil_div(segment.outputs.size() * pixel_bytes, kVectorBytes));

  const auto fill_with = [&](int window_bytes) {
    window_bytes_ = window_bytes;
    if (reads.starts) choose_steps(segments[0], reads);
    while (!fill(segments, reads, taps)) continue;
    return loads_ * reuse_;
  };
  const auto has_room = [](const Segment& segment) { return segment.source_bytes >= 2 * kGroupBytes; };
  const int steps = fill_with(reads.starts ? kTapWindowBytes : kGroupBytes);
  if (group_bytes_ > kGroupBytes) {  // picks name lanes
    for (Picks& picks : picks_) picks.bytes = as<uint8_t>((as<uint32_t>(picks.bytes) & 0xff) / 4);
  }
  if (!kHasWideWindows || !reads.starts || steps <= 2 || steps > 4) return;
  if (std::all_of(segments.begin(), segments.end(), has_room) && fill_with(2 * kGroupBytes) != 2)
    fill_with(kGroupBytes);
}

// Judged by the first groups. A load costs about as much as a step.
void ShuffleTable::choose_steps(const Segment& sample, Reads reads) {
  const int64_t bytes =
      std::min<int64_t>(sample.outputs.size() * reads.pixel_lanes * reads.lane_bytes, 16 * group_bytes_);
  const auto loads_with = [&](int reuse) {
    int most = 1;
    for (int64_t offset = 0; offset < bytes; offset += group_bytes_)
      most =
          std::max(most, GroupReader(sample, reads, offset, group_bytes_, window_bytes_).loads_left(reuse));
    return most;
  };
  const int single = loads_with(1), paired = loads_with(2);
  reuse_ = 3 * paired < 2 * single ? 2 : 1;
  loads_ = reuse_ == 2 ? paired : single;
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
