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
    shuffled,   // by `steps`
    scattered,  // lane by lane
  };

  // Each 16 bytes of the vector's elements take some from a window of 16 in the row. A pick of 0x80 takes
  // none.
  struct Step {
    uint8_t picks[64];
    int64_t windows[4];
  };

  struct Tap {
    Kind kind;
    bool reads_all;  // whether no lane is kLeftOut or kConstant
    int32_t offset;  // in elements from the start of the row; if shuffled, the first of its steps
    int32_t steps = 0;
  };

  // Stand in for the column of a tap that reads nothing.
  static constexpr int32_t kLeftOut = -1, kConstant = -2;

  // With `repeats_edge`, a tap that is left out reads the nearest one of its window instead.
  // A row's elements have `size` bytes.
  ColumnTaps(const PoolPlan& plan, int lanes, int size, bool repeats_edge);

  ColumnTaps(const ColumnTaps&) = delete;

  static bool fits(const PoolPlan& plan, int lanes);

  // How far a vector lies from its group's first: in the output, in the input, and in columns.
  struct Shift {
    int64_t output = 0, input = 0, column = 0;
  };

  // Vectors that all find their taps alike: `repeats` runs of `length` outputs, each a whole number of pixels
  // after the last. A run is one vector, or a pixel's channels if those are more. Vectors may overlap.
  // Only in a row shorter than a vector are some lanes spare.
  struct Group {
    int64_t output, length, repeats;
    Shift step, last;  // from one run to the next, and from the first to the last, which may be nearer
    const Tap* taps;
    const int32_t *columns, *offsets;  // of the first vector: for each tap, then each lane
    const Step* steps;
    bool is_scattered;  // whether any tap is that, or shuffled
  };

  // Gives a group's vectors in turn, and then its last one again.
  class Cursor {
   public:
    Cursor(const Group& group, int lanes)
        : step_(group.step),
          last_run_(group.last),
          last_(group.length - lanes),
          lanes_(lanes),
          runs_left_(group.repeats) {}

    bool is_done() const { return runs_left_ == 0; }

    Shift next() {
      const Shift shift{run_.output + within_, run_.input + within_, run_.column};
      if (within_ < last_) {
        within_ = std::min(within_ + lanes_, last_);
      } else if (runs_left_ > 0 && --runs_left_ > 0) {
        run_ = runs_left_ == 1
                   ? last_run_
                   : Shift{run_.output + step_.output, run_.input + step_.input, run_.column + step_.column};
        within_ = 0;
      }
      return shift;
    }

   private:
    Shift step_, last_run_, run_;
    int64_t last_, lanes_, runs_left_, within_ = 0;
  };

  const std::vector<Group>& groups() const { return groups_; }
  int64_t count() const { return count_; }
  int64_t bytes() const {
    return int64_t(taps_.size() * (sizeof(Tap) + 8 * lanes_) + groups_.size() * sizeof(Group) +
                   steps_.size() * sizeof(Step));
  }

 private:
  void add_groups(const PoolPlan& plan);
  void add_taps(const PoolPlan& plan, const Group& group, bool repeats_edge);
  void shuffle(Tap& tap, const int32_t* offsets, int64_t room);

  int64_t lanes_, size_, count_;
  std::vector<Group> groups_;
  std::vector<Tap> taps_;
  std::vector<Step> steps_;
  std::vector<int32_t> columns_, offsets_;
};

}  // namespace pyacl::cpu::pool
