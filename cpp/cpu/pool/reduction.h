// Vector pooling has two halves. A Reduction is the arithmetic: a few loops, compiled for each instruction
// set and kind of element. A geometry knows windows, borders and tiles, calls those loops, and is compiled
// once.
//
//   elements --reduce_input--> totals --reduce_totals--> totals --finish--> elements
//       '--------------------------------direct--------------------------------^
//
// A total is a running maximum or sum, in a type of the Reduction's choice.
#pragma once

#include "core/quant.h"
#include "cpu/common/lines.h"
#include "plan/nodata.h"
#include "plan/window.h"

namespace pyacl::cpu::pool {

constexpr int kWidestVector = 64;

// An offset that is none.
constexpr int64_t kNowhere = INT64_MIN;

struct Constants;

// How totals become results of any dtype; see reductions/converting.h.
struct Finishing {
  // Writes `real` elements. `counts` may be null, and are multiplied by `factor`.
  void (*finish)(const std::byte* totals, const std::byte* counts, Element factor, int64_t elements,
                 std::byte* results, const Constants&);
  const Nodata* nodata;  // the plan's, if it has one
  double output_marker;
  Collisions collisions;
  uint64_t bias;  // added to an integer total, it leaves the sum in the low `sum_bits`, and a count above
  uint8_t sum_bits, total_size, lanes_per_element;
  DType real, output;
  bool adds, has_nodata, roots_in_float;
};

// What lets one compiled loop serve several dtypes and modes.
struct Constants {
  uint64_t flip = 0;                         // XORed with each element: signed to unsigned, min to max
  uint64_t magnitude = 0, negative_nan = 0;  // floats as ordered integers
  uint32_t tie_mask = 0, tie_stays = 0;      // a tie rounds down if (quotient & tie_mask) == tie_stays
  int64_t lowest = 0, highest = 0;           // of an integer dtype
  int divisor_bits = 0;                      // for the loops that divide by a power of two
  bool squares = false;
  bool divides_in_float = false;  // whether float32 holds each sum, and ties go to even
  Requant requant;
  Rounding rounding = Rounding::half_even;
  uint64_t marker = 0;                          // the bits of nodata
  int64_t first_missing = 0, last_missing = 0;  // the keys that it stands for
  int level_bits = 0;                           // if not 0, what an element may have, counted from `lowest`
  Finishing finishing{};
};

// Quick arithmetic can go wrong on rare data, and then raises a flag. The careful kind cannot.
enum class Care { quick, careful };

// A count of taps and its reciprocal, each in the type of a total.
struct Divisor {
  Element count, reciprocal;
};

struct TapOffsets {
  const int64_t* first;
  int64_t count;
};

inline constexpr int64_t kNoOffset = 0;
constexpr TapOffsets kOneTap{&kNoOffset, 1}, kNoTaps{nullptr, 0};

// What a loop works on. For each of `lines` lines and `length` positions: combine what lies at `taps` from
// that position. Offsets and steps are in bytes. `length` is at least a vector; the last vector overlaps the
// one before.
struct LoopArgs {
  LoopArgs() = default;
  LoopArgs(const std::byte* source, std::byte* target, TapOffsets taps, int64_t length, Element seed = {},
           Lines lines = {1, 0, 0})
      : source(source),
        target(target),
        taps(taps.first),
        tap_count(taps.count),
        length(length),
        seed(seed),
        lines(lines.count),
        source_step(lines.source_step),
        target_step(lines.target_step) {}

  const std::byte* source = nullptr;
  std::byte* target = nullptr;
  const int64_t* taps = nullptr;
  int64_t tap_count = 0, length = 0;
  Element seed;  // the total to start from
  int64_t lines = 1, source_step = 0, target_step = 0;

  int64_t carry = 0;  // reduce_run: if not 0, start from the totals this far from the target instead
  int64_t fresh_taps = 0, ahead = 0;  // prefetch this far past each of the last few taps

  // finish may have a Divisor for each position. Then `divisor` is a factor of each, if divisors multiply.
  Divisor divisor{};
  const std::byte *counts = nullptr, *reciprocals = nullptr;

  bool last_tap_is_single = false;  // pairs: only the first element of the last tap counts
};

// A running total over a loop's taps, stored on the way. A long one takes several loops, and waits in
// `state` between them: two vectors for each vector of each line. Its error does not grow with their number.
struct PrefixScan {
  // Once so many taps are joined, the total goes this far from the loop's target.
  struct Stop {
    int64_t taps, target;
  };

  const Stop* stops;
  int64_t stop_count;
  bool joins_target;  // whether it joins what is there, or replaces it
  std::byte* state;
  bool resumes, suspends;
};

// Windows one apart along a row of totals. Those of a block of outputs share their middle, so each is that
// and two running totals:
//
//   | firsts: from the output to the block's end | middle | spare | lasts: up to the window's end |
struct BlockScan {
  static constexpr int kWidestPixel = 4;

  int64_t pixel_lanes;              // a power of two, up to that and to a vector's
  const std::byte *firsts, *lasts;  // each window's first tap and its last
  const std::byte* middles;         // a vector of totals for each block, or null
  std::byte* target;
  int64_t blocks, block_vectors;
  int64_t spare;             // the lanes just before a block's lasts, fewer than a vector
  const std::byte* results;  // prefetched, as the taps are from `ahead`
  int64_t ahead;
};

// Exact totals of windows one apart: each is the one before, with a tap that enters and less one that leaves.
// A loop's taps are those that enter. One at kNowhere lies outside the input, and is worth the loop's seed.
struct RunningSum {
  const int64_t* leaving;  // null while the first window fills
  int64_t previous;        // how far from the target the totals before these lie; kNowhere if they are 0
  int64_t output_step;
};

// Square windows over a band of rows, in each of several planes.
struct Strips {
  const std::byte* source;  // the first tap's column of the first row that is present
  std::byte* target;
  Lines rows, planes;  // of the output, but with the step from one input row to the next
  Range present;       // the input rows that exist, counted from the first window's top
  int64_t length, tap_step;
  Range columns;           // the elements of an output row to write, from a multiple of the lanes on
  const std::byte* gates;  // from those columns on
  const std::byte* const* divisors;  // for each output row: `length` counts, then their reciprocals
  Range inside;                      // the elements of an output row whose windows have all their columns
  int64_t source_ahead = 0, target_ahead = 0;
};

// Loops with a window compiled in; see fused_loops.h.
struct FusedLoops {
  int kernel, stride;
  // Null if the windows do not overlap. It takes `kernel` rows, or more if that is 3.
  void (*columns)(const LoopArgs&, const Constants&) = nullptr;
  void (*strips)(const Strips&, const Constants&) = nullptr;     // null for the rarest window
  void (*squares)(const LoopArgs&, const Constants&) = nullptr;  // see sliding_squares.h
};

struct Reduction {
  using Loop = void (*)(const LoopArgs&, const Constants&);
  using ScanLoop = void (*)(const LoopArgs&, const PrefixScan&, const Constants&);
  using RunningSumLoop = void (*)(const LoopArgs&, const RunningSum&, const Constants&);

  int lanes, input_size, total_size;  // sizes are of a lane's share
  int output_size;                    // of a whole element

  // With 2, neighbouring lanes share an element, and a geometry must count twice the channels.
  int lanes_per_element = 1;

  uint64_t retry_flags = 0;  // the floating-point flags that quick arithmetic raises when it goes wrong

  Constants constants;
  Element neutral;
  bool is_idempotent;                               // a tap may be taken twice
  Element (*repeat)(Element total, int64_t times);  // the total of so many equal taps
  Divisor (*divisor)(int64_t count);                // null if results need none
  bool divisors_multiply;

  // How many roundings in a row a total can take and keep its accuracy.
  int64_t longest_chain = INT64_MAX;

  Loop reduce_input, reduce_totals, finish;
  ScanLoop scan_input, scan_totals;

  // As reduce_totals, but position i takes the two elements at 2i and 2i + 1 of each tap.
  Loop reduce_total_pairs;

  // Reduces `length` consecutive elements per line into one vector of totals. There are no taps;
  // the target is dense, with room for three more vectors.
  Loop reduce_run;

  // The loops from here on may be null: those above can do their work, more slowly.
  Loop direct, direct_pairs, finish_pairs;

  // Only where totals are exact, and so may be subtracted.
  RunningSumLoop running_input, running_totals;
  // The same along lines of pixels narrower than a vector, with `tap_count` pixels to a window. It reads up
  // to a vector before and after each line, and writes as far after it.
  void (*running_along)(const LoopArgs&, int64_t pixel_lanes);

  void (*block_scan)(const BlockScan&);
  bool elements_are_totals;  // as they lie

  // For this plan's windows, where they tile its rows. Taps are rows, and `length` is a whole row's.
  Loop blocks;
  std::array<FusedLoops, 5> fused;

  // Requantizes finished extrema in place; null if there is no need.
  void (*requantize)(std::byte* elements, int64_t count, const Constants&);

  // From each run of 16 bytes in each row, stores the bytes at `picks`.
  void (*decimate)(const std::byte* source, std::byte* target, Lines runs, Lines rows, const uint8_t* picks);

  int64_t output_bytes(int64_t lane_count) const { return lane_count / lanes_per_element * output_size; }
  int vector_bytes() const { return lanes * total_size; }

  // One for each of its lanes.
  std::array<Element, 2> totals_of(Element element) const;

  // Null if there are none for this axis's window.
  const FusedLoops* fused_for(const WindowAxis& axis) const;
};

// Writes the Divisor of each of `length` positions along `columns` of a row whose windows have `rows` rows.
void write_divisors(const Reduction& reduction, const WindowAxis& width, Range columns, int64_t inner,
                    int64_t rows, int64_t length, std::byte* counts, std::byte* reciprocals);

}  // namespace pyacl::cpu::pool
