// The gradient of a signal, whose transposed table would dwarf it. Each output of the forward call adds its
// share to the elements that it read: those between the seams in order, and then the others in order.
#include "cpu/kernels.h"
#include "cpu/scale/signal/lines.h"
#include "cpu/scale/signal/weigher.h"
#include "plan/scale/signal.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace signal {
namespace {

constexpr int64_t kBlockTaps = 4096, kTileElements = 1 << 15;  // tabulated at a time, and of a unit

// `Real` is what the arrays hold, and `Weight` what the forward call's curves give.
template <class Real, class Weight>
class SignalAdjoint : public Kernel {
 public:
  explicit SignalAdjoint(const ScalePlan& plan)
      : taps_(plan.axes[plan.signal_axis()]), rule_(*taps_.ruled.rule), lines_(plan) {
    if (rule_.phases && rule_.taps) weigher_.emplace(taps_.ruled, 0, false, false);
    units = 1;
    unit_nanoseconds = double(plan.input.elements()) * taps_.width + double(plan.output.elements());
  }

  void run(const Buffers& buffers, Range) const override {
    const int64_t size = taps_.outputs, tile = std::max<int64_t>(kTileElements, 16 * taps_.width),
                  tiles = ceil_div(size, tile);
    parallel_for(tiles, unit_nanoseconds / double(tiles), [&](Range range) {
      for (int64_t i = range.begin; i < range.end; ++i) run_tile(buffers, nth_chunk(i, tile, size));
    });
    if (!rule_.phases) return add_rows(buffers, {0, taps_.size});
    const auto repeated = [&](int64_t position) { return source_index(position, size, rule_.border); };
    add_by_curves(buffers, {0, rule_.seams[0].begin}, repeated);
    add_rows(buffers, rule_.seams[0]);
    add_rows(buffers, rule_.seams[1]);
    add_by_curves(buffers, {rule_.seams[1].end, taps_.size}, repeated);
  }

 private:
  void run_tile(const Buffers& buffers, Range tile) const {
    const int64_t pixel = lines_.channels() * sizeof(Real);
    lines_.for_each(buffers, [&](Line, Line sums) {
      const int64_t together = sums.stride == pixel ? tile.size() : 1;
      for (int64_t x = tile.begin; x < tile.end; x += together) std::memset(sums.at(x), 0, together * pixel);
    });
    if (!rule_.phases) return;
    const auto reaching = [&](int64_t position) {
      return std::clamp(rule_.phases->first_from(position, taps_.size), rule_.seams[0].end,
                        rule_.seams[1].begin);
    };
    add_by_curves(buffers, {reaching(tile.begin - rule_.phases->window + 1), reaching(tile.end)},
                  [=](int64_t position) {
                    return position >= tile.begin && position < tile.end ? position : kOutside;
                  });
  }

  // A weight of 0 must not spread a NaN.
  static PYACL_INLINE void add(Real weight, const std::byte* gradient, std::byte* sum, int64_t channels) {
    if (weight == 0) return;
    const Real* const from = reinterpret_cast<const Real*>(gradient);
    Real* const to = reinterpret_cast<Real*>(sum);
    if (channels == 1) return void(*to += weight * *from);
    int64_t c = 0;
    for (; c + kLanes<Real> <= channels; c += kLanes<Real>)
      store(to + c, load(to + c) + weight * load(from + c));
    for (; c < channels; ++c) to[c] += weight * from[c];
  }

  // `index_of(position)` is the element that gets a tap's share, or kOutside.
  template <class IndexOf>
  void add_by_curves(const Buffers& buffers, Range outputs, const IndexOf index_of) const {
    const int64_t window = rule_.phases->window, channels = lines_.channels();
    ScratchLayout layout;
    const BlockLayout<Weight> blocks(std::clamp<int64_t>(kBlockTaps / window, 1, Stepper::kMostLocated),
                                     weigher_ ? weigher_->places : 0, layout);
    const OutputBlock<Weight> block = blocks.in(scratch(layout.bytes));
    std::vector<int64_t> places(window);
    for (int64_t k = 0; weigher_ && k < window; ++k) places[k] = weigher_->place(0, k);
    for_each_chunk(outputs, block.count, [&](Range some) {
      weigher_ ? weigher_->prepare(some.begin, block)
               : Stepper(taps_.ruled).locate(some.begin, block.count, block.starts);
      const int64_t origin = taps_.ruled.start_of(some.begin);
      lines_.for_each(buffers, [&](const Line gradients, const Line sums) {
        for (int64_t i = 0; i < some.size(); ++i) {
          const Weight one = 1, *const weights = weigher_ ? block.weights + weigher_->place(i, 0) : &one;
          for (int64_t k = 0, start = origin + block.starts[i]; k < window; ++k)
            if (const int64_t index = index_of(start + k); index != kOutside)
              add(Real(weights[places[k]]), gradients.at(some.begin + i), sums.at(index), channels);
        }
        poll_interrupt(some.size() * window * channels);
      });
    });
  }

  void add_rows(const Buffers& buffers, Range outputs) const {
    AxisTaps rows;
    std::vector<double> room;
    for_each_chunk(outputs, ceil_div(kBlockTaps, taps_.width), [&](Range some) {
      tabulate(taps_, some, rows, room);
      lines_.for_each(buffers, [&](const Line gradients, const Line sums) {
        for (int64_t i = 0; i < some.size(); ++i)
          rows.for_each_tap(i, [&](int64_t index, double weight) {
            add(Real(weight), gradients.at(some.begin + i), sums.at(index), lines_.channels());
          });
        poll_interrupt(some.size() * rows.width * lines_.channels());
      });
    });
  }

  const AxisTaps& taps_;
  const AxisRule& rule_;
  Lines lines_;
  std::optional<Weigher<Weight>> weigher_;  // unless outputs only pick, or have no curves
};

template <class Real>
KernelPtr adjoint_of(const ScalePlan& plan, const AxisRule& rule) {
  if (rule.phases && rule.phases->curves.is_double)
    return std::make_unique<SignalAdjoint<Real, double>>(plan);
  return std::make_unique<SignalAdjoint<Real, float>>(plan);
}

}  // namespace
}  // namespace signal

KernelPtr signal_adjoint(const ScalePlan& plan) {
  const int axis = plan.signal_axis();
  if (axis == ScalePlan::kNoSignalAxis || !plan.axes[axis].ruled.is_adjoint) return nullptr;
  assert(plan.input.dtype == DType::f32 || plan.input.dtype == DType::f64);
  return (plan.input.dtype == DType::f64 ? signal::adjoint_of<double>
                                         : signal::adjoint_of<float>)(plan, *plan.axes[axis].ruled.rule);
}

}  // namespace pyacl::cpu::PYACL_TARGET
