// Works out the taps of a block of a signal's outputs from its rule's curves, and applies them to a plane.
//
// With a single cell, outputs lie close and have few taps: a vector holds one tap of neighbouring outputs.
// Otherwise it holds neighbouring taps of one output. Either way a sum depends on nothing but its phase and
// taps.
#pragma once

#include "cpu/vector/scale_signal/positions.h"

namespace pyacl::cpu::PYACL_TARGET::signal {

// The taps of `count` outputs, a multiple of kInts, in scratch memory.
template <class Real>
struct Block {
  int64_t count;
  int32_t *starts, *phases;
  int32_t* work;  // two for each output
  Real *offsets, *weights;

  // For bytes, whose weights are rounded: how many of each output's may be off by a last place, as their
  // curves passed too close to a tie.
  Real* doubts;
};

template <class Real>
class Weigher {
 public:
  // `bits` is that of a pass over bytes, or else 0. If it `keeps_flat`, taps are weighed as distances from
  // the one at window / 2 - 1, which always has a weight.
  Weigher(const PhaseRule& rule, int bits, bool keeps_flat);

  // Fills the block whose first output has `phase`. Its starts count from that output's.
  void prepare(int64_t phase, const Block<Real>& block) const;

  // Sums the first `count` outputs, a multiple of kInts.
  void apply(const Block<Real>& block, int64_t count, const Real* plane, Real* sums) const {
    apply_(*this, block, count, plane, sums);
  }

  // The index in a block's weights of an output's tap.
  int64_t place(int64_t output, int64_t tap) const {
    constexpr int lanes = kLanes<Real>;
    const int64_t group = output / lanes * lanes * places, lane = output % lanes;
    return group +
           (rule.curves.is_single ? tap * lanes + lane : (tap / lanes * lanes + lane) * lanes + tap % lanes);
  }

  // Summing so many vectors of taps apart keeps the rounding error of thousands near that of a few dozen.
  static constexpr int kChunkVectors = 32;

  // The most roundings on the way from a product to its sum.
  int64_t roundings() const {
    return std::min<int64_t>(places / kLanes<Real>, kChunkVectors) + 6 +
           places / kLanes<Real> / kChunkVectors;
  }

  const PhaseRule& rule;
  int64_t places;      // the weights that a block keeps for each output
  int64_t reach;       // how much of a plane `apply` touches, from the last start on
  Real last_place;     // of the weights of bytes
  Real sure_distance;  // a weight that lies at most this far from a multiple of that surely rounds to it

 private:
  Stepper stepper_;
  void (*weigh_)(const Weigher&, const Block<Real>&);
  void (*apply_)(const Weigher&, const Block<Real>&, int64_t count, const Real* plane, Real* sums);
};

}  // namespace pyacl::cpu::PYACL_TARGET::signal
