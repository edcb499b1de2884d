// A signal whose outputs are weighted sums. A unit is a block of outputs in every line, or both ends.
//
// Sums are taken in reals, from curves that only approach the weights. An output is summed again exactly if
// it is a byte that this could change, a float that is not finite, or a mean of present taps that weigh
// little.
#include <cmath>

#include "cpu/kernels.h"
#include "cpu/scale/nodata/totals.h"
#include "cpu/scale/real_lines.h"
#include "cpu/scale/signal/exact_sum.h"
#include "cpu/scale/signal/pixels.h"
#include "cpu/scale/signal/planes.h"
#include "cpu/scale/signal/present.h"
#include "plan/scale/passes.h"

namespace pyacl::cpu::PYACL_TARGET::signal {
namespace {

// The size of a block: what suits the level-1 cache, and the most that one period is worth.
constexpr int64_t kBlockBytes = 16 << 10, kPeriodBytes = 256 << 10;
constexpr int64_t kFewestOutputs = 16, kMostOutputs = 512;

// Hands out pieces of scratch memory, or with none only counts them.
class Carver {
 public:
  explicit Carver(std::byte* memory) : memory_(memory) {}

  template <class T>
  T* take(int64_t count) {
    const int64_t offset = std::exchange(bytes_, bytes_ + round_up(count * sizeof(T), 64));
    return memory_ ? reinterpret_cast<T*>(memory_ + offset) : nullptr;
  }

  int64_t bytes() const { return bytes_; }

 private:
  std::byte* memory_;
  int64_t bytes_ = 0;
};

template <class Real>
class WeightedSignal : public Kernel {
  static constexpr DType kReal = sizeof(Real) == 4 ? DType::f32 : DType::f64;

 public:
  explicit WeightedSignal(const ScalePlan& plan)
      : plan_(plan),
        taps_(plan.axes[plan.ruled_axis()]),
        rule_(*taps_.ruled.rule),
        lines_(plan),
        bits_(plan.arithmetic == Arithmetic::fixed ? plan.passes.front().shift : 0),
        input_bytes_(size_of(plan.input.dtype)),
        output_bytes_(size_of(plan.output.dtype)),
        weigher_(rule_, bits_, !present::rounding_hides_errors(plan, sizeof(Real))),
        reals_(plan),
        apply_present_(plan.nodata ? present_applier(plan, weigher_) : nullptr) {
    const double step = rule_.elements_per_output();
    // Sums of bytes come out the same in any order.
    const auto room = int64_t(kPeriodBytes / sizeof(Real) /
                              (kFewestOutputs * std::max(step, 1.0) + double(weigher_.reach)));
    const int64_t most = bits_ > 0 ? std::clamp<int64_t>(room, kMaxPlanes, 1024) : kMaxPlanes;
    planes_ = int(std::min(lines_.channels(), most));
    skips_ = !rule_.curves.is_single && (step - rule_.window) * planes_ > 16;
    const double pixels = skips_ ? rule_.window : step;  // that each output adds to the planes
    const double output_bytes = sizeof(Real) * (double(weigher_.places) + (pixels + 1) * planes_);
    const int64_t wished =
        std::clamp(int64_t(kBlockBytes / output_bytes) / kInts * kInts, kFewestOutputs, kMostOutputs);
    repeats_ = double(rule_.period) * output_bytes <= kPeriodBytes && rule_.period <= taps_.outputs / 4;
    outputs_ = repeats_ ? std::max<int64_t>(1, wished / rule_.period) * rule_.period : wished;
    plane_stride_ =
        round_up(int64_t(double(round_up(outputs_, kInts)) * pixels) + weigher_.reach + 1, kLanes<Real>) +
        kLanes<Real>;
    // With fewer bits, a nudged sum has all its places in a float.
    if (bits_ > 15)
      sum_error_ = float(keeps_pixels() ? pixel_roundings(rule_.window) : weigher_.roundings()) * 0x1p-16f;
    blocks_ = ceil_div(taps_.ruled.outputs.size(), outputs_);
    units = blocks_ + (taps_.rows() > 0);
    unit_nanoseconds =
        0.015 * output_bytes * double(outputs_ * lines_.count() * ceil_div(lines_.channels(), planes_));
  }

  void run(const Buffers& buffers, Range range) const override {
    Carver counter(nullptr);
    carve(counter);
    Carver carver(scratch(counter.bytes()));
    Workspace space = carve(carver);
    int64_t prepared_phase = -1;
    for (int64_t unit = range.begin; unit < std::min(range.end, blocks_); ++unit) {
      const int64_t first = taps_.ruled.outputs.begin + unit * outputs_,
                    position = taps_.ruled.position_of(first);
      const Place place{first, std::min(outputs_, taps_.ruled.outputs.end - first), position / rule_.period};
      if (const int64_t phase = position % rule_.period; std::exchange(prepared_phase, phase) != phase)
        prepare(phase, space);
      lines_.for_each(buffers, [&](Line source, Line target) {
        for (int64_t left = lines_.channels(); left > 0; left -= planes_) {
          run_block(place, source, target, int(std::min<int64_t>(left, planes_)), space);
          source.data += planes_ * input_bytes_, target.data += planes_ * output_bytes_;
        }
      });
    }
    if (range.end > blocks_) run_ends(buffers);
  }

 private:
  // Where a block lies.
  struct Place {
    int64_t first, count;  // its outputs
    int64_t start;         // of the first
  };

  struct Workspace {
    Block<Real> block;
    Block<Real> applied;  // the same, with starts in the planes
    std::byte* packed;    // pixels with no gaps between them
    Real *pixels, *planes, *sums;
    Real *divisors, *pixel_divisors;  // with missing values
    int32_t* doubtful;                // outputs, each times planes_ plus its plane
    std::vector<double> exact_weights;
  };

  // Whether vectors run over the channels.
  bool keeps_pixels() const { return planes_ > kMaxPlanes; }

  Workspace carve(Carver& carver) const {
    const int64_t count = round_up(outputs_, kInts), of_sums = count * planes_ + 8 * kLanes<Real>,
                  reals = std::max(plane_stride_ * planes_, of_sums);
    Workspace space;
    space.block = {count,
                   carver.take<int32_t>(count),
                   carver.take<int32_t>(count),
                   carver.take<int32_t>(2 * count),
                   carver.take<Real>(count),
                   carver.take<Real>(count * weigher_.places),
                   carver.take<Real>(count)};
    space.applied = space.block;
    if (skips_) space.applied.starts = carver.take<int32_t>(count);
    for (int64_t i = 0; skips_ && space.applied.starts && i < count; ++i)
      space.applied.starts[i] = int32_t(i * rule_.window);
    space.pixels = carver.take<Real>(reals);
    space.planes = carver.take<Real>(keeps_pixels() ? 0 : plane_stride_ * planes_);
    space.sums = carver.take<Real>(of_sums);
    space.divisors = carver.take<Real>(apply_present_ ? of_sums : 0);
    space.pixel_divisors = carver.take<Real>(apply_present_ ? of_sums : 0);
    space.packed = carver.take<std::byte>(reals * std::max(input_bytes_, output_bytes_));
    space.doubtful = carver.take<int32_t>(count * planes_);
    return space;
  }

  void prepare(int64_t phase, Workspace& space) const {
    const Block<Real>& block = space.block;
    weigher_.prepare(phase, block);
    if (!repeats_ || bits_ == 0) return;
    // A short period may put weights right on a tie, in every block.
    for (int64_t i = 0; i < outputs_; ++i) {
      if (std::exchange(block.doubts[i], 0) == 0) continue;
      if (i < rule_.period) rule_.weigh(block.phases[i], space.exact_weights);
      for (int64_t k = 0; k < rule_.window; ++k) {
        block.weights[weigher_.place(i, k)] =
            i < rule_.period ? Real(rounded_weight(space.exact_weights[k], bits_)) * weigher_.last_place
                             : block.weights[weigher_.place(i - rule_.period, k)];
      }
    }
  }

  void run_block(const Place& place, Line source, Line target, int channels, Workspace& space) const {
    const int64_t count = round_up(place.count, kInts), pixel_bytes = channels * output_bytes_;
    const Real* const planes = read_planes(place, source, channels, space);
    const bool is_dense = target.stride == pixel_bytes;
    const bool in_place =
        is_dense && channels == 1 && plan_.output.dtype == kReal && count == place.count && !apply_present_;
    Real* const sums = in_place ? reinterpret_cast<Real*>(target.at(place.first)) : space.sums;
    int32_t* doubtful = space.doubtful;
    if constexpr (sizeof(Real) == 4) {
      if (keeps_pixels()) {
        apply_to_pixels(weigher_, space.applied, place.count, channels, planes, sums);
        if (!repeats_ || sum_error_ > 0)
          doubtful = check_pixels(space.block.doubts, place.count, channels, sums, doubtful);
      }
    }
    for (int c = 0; c < channels && !keeps_pixels(); ++c) {
      const Real* const plane = planes + c * plane_stride_;
      if (apply_present_) {
        Real* const divisors = space.divisors + c * count;
        apply_present_(weigher_, space.applied, count, plane, reals_.input_marker, sums + c * count,
                       divisors);
        doubtful = check_divisors(divisors, place.count, c, doubtful);
        continue;
      }
      weigher_.apply(space.applied, count, plane, sums + c * count);
      if (bits_ > 0 && (!repeats_ || sum_error_ > 0))
        doubtful = check_bytes(space.block.doubts, place.count, c, sums + c * count, doubtful);
      if (is_float(plan_.input.dtype))
        doubtful = check_floats(space.applied, place.count, c, plane, sums + c * count, doubtful);
    }
    if (!in_place) write(space, channels, place.count, is_dense ? target.at(place.first) : space.packed);
    if (!is_dense)
      copy_pixels({space.packed, pixel_bytes}, {target.at(place.first), target.stride}, place.count,
                  pixel_bytes);

    for (const int32_t* entry = space.doubtful; entry != doubtful; ++entry) {
      const int64_t i = *entry / planes_, c = *entry % planes_;
      if (entry == space.doubtful || entry[-1] / planes_ != i)
        rule_.weigh(space.block.phases[i], space.exact_weights);
      write_exact_sum(
          plan_, {place.start + space.block.starts[i], rule_.window, space.exact_weights.data(), 0},
          {source.data + c * input_bytes_, source.stride}, target.at(place.first + i) + c * output_bytes_);
    }
  }

  // Added to a sum of bytes, it makes rounding to even round ties up.
  Real nudge() const { return weigher_.last_place / 2; }

  void read(const std::byte* items, int64_t count, Real* reals) const {
    if constexpr (sizeof(Real) == 4) {
      if (bits_ > 0) return read_levels(plan_.input.dtype, items, count, reals);
    }
    reals_.read(items, count, reals);
  }

  void write(const Workspace& space, int channels, int64_t pixels, std::byte* items) const {
    const int64_t stride = round_up(pixels, kInts), count = pixels * channels;
    const auto joined = [&](Real* planes, Real* together) {
      if (channels == 1 || keeps_pixels()) return planes;
      join_channels(planes, stride, channels, stride, together);
      return together;
    };
    Real* const sums = joined(space.sums, space.pixels);
    if (apply_present_)
      return reals_.write_means(sums, joined(space.divisors, space.pixel_divisors), count, items);
    if constexpr (sizeof(Real) == 4) {
      if (bits_ > 0) return write_levels(plan_.output.dtype, sums, count, nudge(), items);
    }
    reals_.write(sums, count, items);
  }

  static PYACL_INLINE void copy_bytes(std::byte* target, const std::byte* source, int64_t bytes) {
    bytes < 128 ? copy_few<64>(target, source, bytes) : void(std::memcpy(target, source, bytes));
  }

  static void copy_pixels(Line source, Line target, int64_t count, int64_t bytes) {
    for (int64_t i = 0; i < count; ++i) copy_bytes(target.at(i), source.at(i), bytes);
  }

  const Real* read_planes(const Place& place, Line source, int channels, const Workspace& space) const {
    const int64_t pixel_bytes = channels * input_bytes_;
    const int64_t touched = space.applied.starts[round_up(place.count, kInts) - 1] + weigher_.reach;
    const int64_t count = skips_ ? place.count * rule_.window : std::min(touched, taps_.size - place.start);
    const bool is_dense = source.stride == pixel_bytes;
    source.data = source.at(place.start);
    if (skips_) {
      const int64_t window_bytes = rule_.window * pixel_bytes;
      const int32_t* const starts = space.block.starts;
      std::byte* window = space.packed;
      for (int64_t i = 0, end = place.count; i < end; ++i, window += window_bytes) {
        if (is_dense) {
          copy_bytes(window, source.at(starts[i]), window_bytes);
        } else {
          copy_pixels({source.at(starts[i]), source.stride}, {window, pixel_bytes}, rule_.window,
                      pixel_bytes);
        }
      }
    } else if (!is_dense) {
      copy_pixels(source, {space.packed, pixel_bytes}, count, pixel_bytes);
    }
    const std::byte* const elements = skips_ || !is_dense ? space.packed : source.data;
    if (keeps_pixels()) return read(elements, count * channels, space.pixels), space.pixels;
    const Real* pixels = space.pixels;
    const bool is_real = plan_.input.dtype == kReal;
    if (is_real && count == touched && channels == 1) return reinterpret_cast<const Real*>(elements);
    if (is_real && channels > 1 && !skips_ && place.start + round_up(count, kLanes<Real>) <= taps_.size &&
        is_dense) {
      pixels = reinterpret_cast<const Real*>(elements);
    } else {
      read(elements, count * channels, channels > 1 ? space.pixels : space.planes);
    }
    if (channels > 1) split_channels(pixels, channels, count, space.planes, plane_stride_);
    for (int c = 0; c < channels && count < touched; ++c)
      std::fill_n(space.planes + c * plane_stride_ + count, touched - count, 0);
    return space.planes;
  }

  // Lists the sums that doubtful weights could move to another level. Lane i has entry `first + i * step`.
  PYACL_INLINE int32_t* check_levels(Vec<Real> sums, Vec<Real> doubts, int64_t lanes, int64_t first,
                                     int64_t step, int32_t* doubtful) const {
    const Vec<Real> level = sums + nudge(), rest = level - round_even(level);
    const auto differs =
        max(rest, -rest) >= fma(doubts, splat(-128 * weigher_.last_place), splat(Real(0.5) - sum_error_));
    if (__builtin_expect(!any(differs), true)) return doubtful;
    for (int64_t lane = 0; lane < std::min<int64_t>(kLanes<Real>, lanes); ++lane)
      if (differs[lane]) *doubtful++ = int32_t(first + lane * step);
    return doubtful;
  }

  int32_t* check_bytes(const Real* doubts, int64_t count, int plane, const Real* sums,
                       int32_t* doubtful) const {
    for (int64_t i = 0; i < count; i += kLanes<Real>)
      doubtful =
          check_levels(load(sums + i), load(doubts + i), count - i, i * planes_ + plane, planes_, doubtful);
    return doubtful;
  }

  int32_t* check_pixels(const Real* doubts, int64_t count, int channels, const Real* sums,
                        int32_t* doubtful) const {
    for (int64_t i = 0; i < count; ++i, sums += channels) {
      for (int c = 0; c < channels && doubts[i] + sum_error_ > 0; c += kLanes<Real>)
        doubtful = check_levels(load(sums + c), splat(doubts[i]), channels - c, i * planes_ + c, 1, doubtful);
    }
    return doubtful;
  }

  int32_t* check_divisors(const Real* divisors, int64_t count, int plane, int32_t* doubtful) const {
    for (int64_t i = 0; i < count; i += kLanes<Real>) {
      if (__builtin_expect(!any(load(divisors + i) < 0), true)) continue;
      for (int64_t k = i; k < std::min(i + kLanes<Real>, count); ++k)
        if (divisors[k] < 0) *doubtful++ = int32_t(k * planes_ + plane);
    }
    return doubtful;
  }

  // Lists the outputs that are not finite, but for those that surely weigh a NaN.
  int32_t* check_floats(const Block<Real>& block, int64_t count, int plane, const Real* taps,
                        const Real* sums, int32_t* doubtful) const {
    constexpr Real kSurelyNotZero = 1e-5;
    using Bits = Vec<SignedOfSize<sizeof(Real)>>;
    Bits odd{};
    for (int64_t i = 0; i < count; i += kLanes<Real>) odd |= Bits(load(sums + i) - load(sums + i));
    if (!any(odd != 0)) return doubtful;
    for (int64_t i = 0; i < count; ++i) {
      if (std::isfinite(sums[i])) continue;
      const Real* const window = taps + block.starts[i];
      int64_t k = 0;
      while (k < rule_.window &&
             !(std::isnan(window[k]) && std::fabs(block.weights[weigher_.place(i, k)]) > kSurelyNotZero))
        ++k;
      if (k == rule_.window) *doubtful++ = int32_t(i * planes_ + plane);
    }
    return doubtful;
  }

  void run_ends(const Buffers& buffers) const {
    const Range ruled = taps_.ruled.outputs;
    lines_.for_each(buffers, [&](Line source, Line target) {
      for (int64_t row = 0; row < taps_.rows(); ++row) {
        const OutputTaps taps{taps_.first[row], taps_.count[row], &taps_.weights[row * taps_.width],
                              taps_.outside.empty() ? 0 : taps_.outside[row]};
        std::byte* const pixel = target.at(row < ruled.begin ? row : row + ruled.size());
        for (int64_t c = 0; c < lines_.channels(); ++c)
          write_exact_sum(plan_, taps, {source.data + c * input_bytes_, source.stride},
                          pixel + c * output_bytes_);
      }
    });
  }

  const ScalePlan& plan_;
  const AxisTaps& taps_;
  const PhaseRule& rule_;
  Lines lines_;
  int bits_;  // of the weights of bytes, or else 0
  int64_t input_bytes_, output_bytes_;
  int planes_;  // the channels that a block takes at a time
  Weigher<Real> weigher_;
  RealLines<Real> reals_;
  ApplyPresent<Real> apply_present_;
  bool skips_;       // whether windows lie so far apart that only they are read
  bool repeats_;     // whether blocks are whole periods, and so share their taps
  int64_t outputs_;  // of a block
  int64_t blocks_, plane_stride_;
  float sum_error_ = 0;  // of bytes, in levels
};

}  // namespace

}  // namespace pyacl::cpu::PYACL_TARGET::signal

namespace pyacl::cpu::PYACL_TARGET {

KernelPtr weighted_signal(const ScalePlan& plan) {
  if (plan.arithmetic == Arithmetic::nearest || !plan.is_quicker_by_rule()) return nullptr;
  if (sum_bytes(plan.working_dtype) == 8) return std::make_unique<signal::WeightedSignal<double>>(plan);
  return std::make_unique<signal::WeightedSignal<float>>(plan);
}

}  // namespace pyacl::cpu::PYACL_TARGET
