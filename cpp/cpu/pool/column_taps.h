// Where each lane of a vector of outputs finds each tap along a row, for the modes that must see
// every tap of a window: majority, and max and min with indices.
#pragma once

#include <vector>

#include "plan/pool.h"

namespace pyacl::cpu::pool {

class ColumnTaps {
 public:
  enum class Kind : uint8_t {
    adjacent,  // the vector at `offset`
    even,
    odd,        // every second lane of the two vectors at `offset`
    scattered,  // lane by lane
  };

  struct Tap {
    Kind kind;
    int32_t offset;  // in elements from the start of the row
  };

  // Stand in for the column of a tap that reads nothing.
  static constexpr int32_t kLeftOut = -1, kConstant = -2;

  // With `repeats_edge`, a tap that is left out reads the nearest one of its window instead.
  ColumnTaps(const PoolPlan& plan, int lanes, bool repeats_edge);

  static bool fits(const PoolPlan& plan, int lanes);

  // Calls `body(output, group, shift)` for each vector of an output row: its first element, the group
  // whose taps it has, and what to add to their offsets. Only a row shorter than a vector has spare lanes.
  template <class Body>
  __attribute__((always_inline)) void for_each_vector(const Body& body) const {
    const int64_t groups = groups_, channels = group_length_, lanes = lanes_, last = last_group_;
    for (int64_t group = 0; group < groups; ++group) {
      for (int64_t next = 0; next < channels; next += lanes) {
        const int64_t shift = std::min(next, channels - lanes);
        body(std::min(group * channels, last) + shift, group, shift);
      }
    }
  }

  int64_t count() const { return count_; }
  const Tap* taps(int64_t group) const { return &taps_[group * count_]; }

  // For each tap and then each lane.
  const int32_t* columns(int64_t group) const { return &columns_[group * count_ * lanes_]; }
  const int32_t* offsets(int64_t group) const { return &offsets_[group * count_ * lanes_]; }

  int64_t bytes() const { return int64_t(taps_.size()) * (8 + 8 * lanes_); }

 private:
  // A group is a pixel whose channels fill vectors, or else one vector of several pixels.
  int64_t lanes_, count_, group_length_, groups_, last_group_;
  std::vector<Tap> taps_;
  std::vector<int32_t> columns_, offsets_;
};

}  // namespace pyacl::cpu::pool
