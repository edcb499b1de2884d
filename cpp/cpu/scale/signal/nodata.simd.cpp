#include "cpu/scale/signal/nodata.h"

#include "cpu/scale/nodata/totals.h"

namespace pyacl::cpu::PYACL_TARGET::signal {
namespace {

template <class Real, bool KeepsFlatRegions>
class Adder {
 public:
  using Sum = nodata::Total<Real, KeepsFlatRegions>;
  using V = Vec<Real>;
  using M = nodata::Mask<Real>;

  Adder(const Polyphase& rule, Real marker)
      : marker_(splat(marker)),
        least_sure_(splat(Real(Sum::kWhole / 32 / rule.stretch))),
        misses_nan_(marker_ != marker_) {}

  // A curve may give 0 for a weight that is not, so each present tap leaves a trace.
  PYACL_INLINE void add(Sum& sum, V weights, V values) const {
    const M is_valid = (values != marker_) & (~misses_nan_ | (values == values));
    sum.add_element(KeepsFlatRegions ? weights * Real(Sum::kWhole) : weights, values,
                    is_valid & (weights > 0));
    sum.parts[Sum::kWeight] += V(M(splat(Real(0x1p-100))) & is_valid);
  }

  PYACL_INLINE void put(const Sum& sum, Real* sums, Real* divisors) const {
    const V weight = sum.parts[Sum::kWeight];
    sum.put_mean(sums, divisors);
    store(divisors, M(load(divisors)) | (M(splat(-Real(0))) & (weight > 0) & (weight < least_sure_)));
  }

 private:
  V marker_, least_sure_;
  M misses_nan_;
};

// Linear and area have two taps wherever a vector holds neighbouring outputs.
template <class Real, bool KeepsFlatRegions, int Loads>
void apply_across(const Weigher<Real>& weigher, const OutputBlock<Real>& scratch, int64_t count,
                  const Real* plane, Real marker, Real* sums, Real* divisors) {
  constexpr int lanes = kLanes<Real>;
  const OutputBlock<Real> block = scratch;
  const Adder<Real, KeepsFlatRegions> adder(weigher.rule, marker);
  for (int64_t i = 0; i < count; i += lanes) {
    const Real* const first = plane + block.starts[i];
    const Ints indices = load(block.work + i * (kInts / lanes));
    nodata::Total<Real, KeepsFlatRegions> sum{};
    PYACL_UNROLL
    for (int k = 0; k < 2; ++k) {
      adder.add(sum, load(block.weights + 2 * i + k * lanes),
                pick_lanes<Loads>(indices, [&](int v) PYACL_INLINED { return load(first + k + v * lanes); }));
    }
    adder.put(sum, sums + i, divisors + i);
  }
}

template <class Real, bool KeepsFlatRegions, int Run>
void apply_along(const Weigher<Real>& weigher, const OutputBlock<Real>& scratch, int64_t count,
                 const Real* plane, Real marker, Real* sums, Real* divisors) {
  using Sum = nodata::Total<Real, KeepsFlatRegions>;
  constexpr int lanes = kLanes<Real>, chunk = Weigher<Real>::kChunkVectors * Run;
  const OutputBlock<Real> block = scratch;
  const Adder<Real, KeepsFlatRegions> adder(weigher.rule, marker);
  const int64_t places = weigher.places;
  for (int64_t i = 0; i < count; i += lanes) {
    Sum total{};
    for (int64_t begin = 0; begin < places; begin += chunk) {
      Vec<Real> rows[Sum::kParts][Run];
      PYACL_UNROLL
      for (int j = 0; j < Run; ++j) {
        const Real* const weights = block.weights + i * places + j * lanes;
        Sum sum{};
        for (int64_t k = begin; k < std::min(begin + chunk, places); k += Run)
          adder.add(sum, load(weights + k * lanes),
                    Runs<Real, Run>::load_row(plane + k, block.starts + i, j));
        PYACL_UNROLL
        for (int part = 0; part < Sum::kParts; ++part) rows[part][j] = sum.parts[part];
      }
      PYACL_UNROLL
      for (auto& part : rows) Runs<Real, Run>::transpose_rows(part);
      Sum lanes_together{};
      PYACL_UNROLL
      for (int j = 0; j < Run; ++j)
        lanes_together.add(splat(Real(1)), Sum::at(reinterpret_cast<const Real*>(&rows[0][j]), Run * lanes));
      total.add(splat(Real(1)), lanes_together);
    }
    adder.put(total, sums + i, divisors + i);
  }
}

template <class Real, bool KeepsFlatRegions>
ApplyNodata<Real> applier_for(const Weigher<Real>& weigher) {
  const Polyphase& rule = weigher.rule;
  if (!rule.curves.is_single)
    return weigher.with_run([](auto run) -> ApplyNodata<Real> {
      return apply_along<Real, KeepsFlatRegions, decltype(run)::value>;
    });
  return rule.widest_step() <= 1 ? apply_across<Real, KeepsFlatRegions, 1>
                                 : apply_across<Real, KeepsFlatRegions, 2>;
}

}  // namespace

template <class Real>
ApplyNodata<Real> nodata_applier(const ScalePlan& plan, const Weigher<Real>& weigher) {
  return nodata::rounding_hides_errors(plan, sizeof(Real)) ? applier_for<Real, false>(weigher)
                                                           : applier_for<Real, true>(weigher);
}

template ApplyNodata<float> nodata_applier(const ScalePlan&, const Weigher<float>&);
template ApplyNodata<double> nodata_applier(const ScalePlan&, const Weigher<double>&);

}  // namespace pyacl::cpu::PYACL_TARGET::signal
