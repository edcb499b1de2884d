// Works out the taps of a block of a signal's outputs from its rule's curves, and applies them to a plane.
//
// With a single cell, outputs lie close and have few taps: a vector holds one tap of neighbouring outputs.
// Otherwise it holds runs of neighbouring taps: see Runs. Either way a sum depends on nothing but its phase
// and taps.
#pragma once

#include "cpu/common/shuffle_table.h"
#include "cpu/kernel.h"
#include "cpu/scale/signal/positions.h"

namespace pyacl::cpu::PYACL_TARGET::signal {

// The taps of `count` outputs, a multiple of kInts, in scratch memory.
template <class Real>
struct OutputBlock {
  int64_t count;
  int32_t *starts, *phases;
  int32_t* work;  // two for each output
  Real *offsets, *weights;
  Real* rests;  // in float64, what the phases of a located rule lack

  // For bytes, whose weights are rounded: how many of each output's may be off by a last place, as their
  // curves passed too close to a tie.
  Real* unsure_sums;
};

// Hands out a OutputBlock's arrays.
template <class Real>
struct BlockLayout {
  int64_t count, ints, reals;

  BlockLayout(int64_t outputs, int64_t places, ScratchLayout& layout)
      : count(round_up(outputs, kInts)),
        ints(layout.add(4 * count * sizeof(int32_t))),
        reals(layout.add((3 + places) * count * sizeof(Real))) {}

  OutputBlock<Real> in(std::byte* memory) const {
    auto* const i = reinterpret_cast<int32_t*>(memory + ints);
    auto* const r = reinterpret_cast<Real*>(memory + reals);
    return {count, i, i + count, i + 2 * count, r, r + 3 * count, r + count, r + 2 * count};
  }
};

// The taps of a vector of outputs, as `Run` rows of runs that long: a whole vector, or for short windows 16
// bytes. Run g of row j belongs to output g * Run + j.
template <class Real, int Run>
struct Runs {
  static constexpr int kCount = kLanes<Real> / Run;

  // Each output's run starts at first[starts[output]].
  static PYACL_INLINE Vec<Real> load_row(const Real* first, const int32_t* starts, int row) {
    if constexpr (kCount == 1) return load(first + starts[row]);
    int64_t windows[kGroups] = {};
    PYACL_UNROLL
    for (int g = 0; g < kCount; ++g) windows[g] = int64_t{starts[g * Run + row]} * int64_t{sizeof(Real)};
    return Vec<Real>(load_groups(reinterpret_cast<const std::byte*>(first), windows));
  }

  // Each output's run is full of values[output].
  static PYACL_INLINE Vec<Real> spread_row(const Real* values, int row) {
    if constexpr (kCount == 1) return splat(values[row]);
    constexpr uint8_t size = sizeof(Real);
    return Vec<Real>(lookup_groups(as<uint8_t>(load(values)),
                                   (iota<uint8_t>() & uint8_t(size - 1)) + uint8_t(row * size)));
  }

  // Afterwards row k has lane k of each output's run, in the order of the outputs.
  static PYACL_INLINE void transpose_rows(Vec<Real>* rows) {
    if constexpr (kCount == 1) {
      transpose(rows);
    } else if constexpr (Run == 4) {
      transpose_fours(rows);
    } else {
      const Vec<Real> a = rows[0], b = rows[1];
      rows[0] = shuffle<picks::alternate<1, 0>>(a, b), rows[1] = shuffle<picks::alternate<1, 1>>(a, b);
    }
  }
};

template <class Real>
class Weigher {
 public:
  // `bits` is that of a pass over bytes, or else 0, and with `carries` each weight takes on the error of the
  // last. If it `keeps_flat`, taps are weighed as distances from the one at window / 2 - 1, which always has
  // a weight.
  Weigher(const SignalAxis& ruled, int bits, bool carries, bool keeps_flat);

  // Fills the block that begins at output `first`. Its starts count from that output's.
  void prepare(int64_t first, const OutputBlock<Real>& block) const;

  // Sums the first `count` outputs, a multiple of kInts.
  void apply(const OutputBlock<Real>& block, int64_t count, const Real* plane, Real* sums) const {
    apply_(*this, block, count, plane, sums);
  }

  // The index in a block's weights of an output's tap.
  int64_t place(int64_t output, int64_t tap) const {
    constexpr int lanes = kLanes<Real>;
    const int64_t lane = output % lanes, within = run - 1;
    return (output - lane) * places + ((tap & ~within) + (lane & within)) * lanes + (lane & ~within) +
           (tap & within);
  }

  // Calls `body(the run, as a constant)`, unless there is a single cell.
  template <class Body>
  auto with_run(const Body& body) const {
    return run == kShortRun ? body(std::integral_constant<int, kShortRun>{})
                            : body(std::integral_constant<int, kLanes<Real>>{});
  }

  static constexpr int kShortRun = kGroupBytes / sizeof(Real);

  // Summing so many vectors of taps apart keeps the rounding error of thousands near that of a few dozen.
  static constexpr int kChunkVectors = 32;

  // The most roundings on the way from a product to its sum.
  int64_t roundings() const {
    return std::min<int64_t>(places / run, kChunkVectors) + 6 + places / run / kChunkVectors;
  }

  const Polyphase& rule;
  Stepper stepper;
  int run;             // 1 with a single cell
  int64_t places;      // the weights that a block keeps for each output
  int64_t reach;       // how much of a plane `apply` touches, from the last start on
  Real last_place;     // of the weights of bytes
  Real sure_distance;  // a weight that lies at most this far from a multiple of that surely rounds to it

 private:
  void (*round_)(const Weigher&, const OutputBlock<Real>&) = nullptr;
  void (*weigh_)(const Weigher&, const OutputBlock<Real>&);
  void (*apply_)(const Weigher&, const OutputBlock<Real>&, int64_t count, const Real* plane, Real* sums);
};

}  // namespace pyacl::cpu::PYACL_TARGET::signal
