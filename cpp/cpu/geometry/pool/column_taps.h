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

  ColumnTaps(const ColumnTaps&) = delete;

  static bool fits(const PoolPlan& plan, int lanes);

  // Output elements whose vectors all find their taps alike: a pixel's channels, the interior of a row
  // of one channel, or else a single vector. Only in a row shorter than a vector are some lanes spare.
  struct Group {
    int64_t output, length;
    int step, column_step;  // what a tap's offset and its column gain from one output element to the next
    const Tap* taps;
    const int32_t *columns, *offsets;  // of the first vector: for each tap, then each lane
  };

  const std::vector<Group>& groups() const { return groups_; }
  int64_t count() const { return count_; }
  int64_t bytes() const { return int64_t(taps_.size() * (8 + 8 * lanes_) + groups_.size() * sizeof(Group)); }

 private:
  void add_groups(const PoolPlan& plan);
  void add_taps(const PoolPlan& plan, const Group& group, bool repeats_edge);

  int64_t lanes_, count_;
  std::vector<Group> groups_;
  std::vector<Tap> taps_;
  std::vector<int32_t> columns_, offsets_;
};

}  // namespace pyacl::cpu::pool
