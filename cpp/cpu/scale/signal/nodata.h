// Applies the taps of a block to a plane that has missing values.
#pragma once

#include "cpu/scale/signal/weigher.h"

namespace pyacl::cpu::PYACL_TARGET::signal {

// Writes the dividends and the divisors of the first `count` outputs, a multiple of kInts. A divisor is
// negative where the present taps weigh so little that the errors of their curves would show.
template <class Real>
using ApplyNodata = void (*)(const Weigher<Real>&, const OutputBlock<Real>&, int64_t count, const Real* plane,
                             Real marker, Real* sums, Real* divisors);

template <class Real>
ApplyNodata<Real> nodata_applier(const ScalePlan& plan, const Weigher<Real>& weigher);

}  // namespace pyacl::cpu::PYACL_TARGET::signal
