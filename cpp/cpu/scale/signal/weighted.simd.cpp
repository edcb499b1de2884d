// A signal whose outputs are weighted sums. A unit is a block of outputs in every line.
//
// Sums are taken in reals, from curves that only approach the weights. An output is summed again exactly if
// it lies on a seam, or is a byte that this could change, a float that is not finite, or a mean of present
// taps that weigh little.
#include <cmath>

#include "cpu/common/lines.h"
#include "cpu/kernels.h"
#include "cpu/scale/nodata/totals.h"
#include "cpu/scale/real_lines.h"
#include "cpu/scale/signal/exact_sum.h"
#include "cpu/scale/signal/nodata.h"
#include "cpu/scale/signal/pixels.h"
#include "cpu/scale/signal/planes.h"
#include "cpu/simd/rounding.h"

namespace pyacl::cpu::PYACL_TARGET::signal {
namespace {

// The size of a block: what suits the level-1 cache, and the most that one period is worth.
constexpr int64_t kBlockBytes = 16 << 10, kPeriodBytes = 256 << 10;
constexpr int64_t kFewestOutputs = 16, kMostOutputs = 512;

template <class Real>
class WeightedSignal : public Kernel {
  static constexpr DType kReal = sizeof(Real) == 4 ? DType::f32 : DType::f64;

 public:
  explicit WeightedSignal(const ScalePlan& plan)
      : plan_(plan),
        taps_(plan.axes[plan.signal_axis()]),
        rule_(taps_.ruled.phases()),
        lines_(plan),
        bits_(plan.arithmetic == Arithmetic::fixed ? plan.passes.front().shift + plan.fraction_bits : 0),
        input_bytes_(size_of(plan.input.dtype)),
        output_bytes_(size_of(plan.output.dtype)),
        weigher_(taps_.ruled, bits_, bits_ > 0 && requantizes_, keeps_flat(plan)),
        reals_(plan),
        apply_nodata_(plan.nodata ? nodata_applier(plan, weigher_) : nullptr),
        seams_{ExactRows(plan), ExactRows(plan)} {
    assert(!plan.alpha_channels && !plan.is_masked);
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
    repeats_ = double(rule_.period) * output_bytes <= kPeriodBytes && 4 * rule_.period <= inside().size();
    outputs_ = repeats_ ? std::max<int64_t>(1, wished / rule_.period) * rule_.period : wished;
    plane_stride_ = round_up(int64_t(double(round_up(outputs_, kInts)) * pixels) + weigher_.reach + 1 +
                                 int64_t(std::ceil(rule_.jitter)),
                             kLanes<Real>) +
                    kLanes<Real>;
    // With fewer bits, a nudged sum has all its places in a float.
    if (bits_ > 15)
      sum_error_ = float(keeps_pixels() ? pixel_roundings(rule_.window) : weigher_.roundings()) * 0x1p-16f;
    // Sums are taken about the middle level, which a library's weights do not quite keep.
    if (bits_ > 0 && !plan.passes.front().is_centred)
      sum_error_ += 64 * float(rule_.window) * weigher_.last_place;
    for (const int side : {0, 1}) seams_[side].tabulate(own(taps_.ruled.rule->seams[side]));
    units = ceil_div(taps_.outputs, outputs_);
    unit_nanoseconds =
        0.015 * output_bytes * double(outputs_ * lines_.count() * ceil_div(lines_.channels(), planes_));
  }

  void run(const Buffers& buffers, Range range) const override {
    Workspace space = workspace();
    std::optional<int64_t> prepared;
    for (int64_t unit = range.begin; unit < range.end; ++unit) {
      const Range outputs = nth_chunk(unit, outputs_, taps_.outputs);
      const Place place{outputs.begin, outputs.size(), taps_.ruled.start_of(outputs.begin)};
      if (const int64_t key = weigher_.stepper.key_of(place.first); std::exchange(prepared, key) != key)
        prepare(place.first, space);
      lines_.for_each(buffers, [&](Line source, Line target) {
        for (int64_t left = lines_.channels(); left > 0; left -= planes_) {
          run_block(place, source, target, int(std::min<int64_t>(left, planes_)), space);
          source.data += planes_ * input_bytes_;
          target.data += planes_ * output_bytes_;
        }
      });
    }
  }

  int64_t table_bytes() const override { return seams_[0].table_bytes() + seams_[1].table_bytes(); }

 private:
  // Where a block lies.
  struct Place {
    int64_t first, count;  // its outputs
    int64_t start;         // of the first
  };

  struct Workspace {
    OutputBlock<Real> block;
    OutputBlock<Real> applied;  // the same, with starts in the planes
    std::byte* packed;          // pixels with no gaps between them
    Real *pixels, *planes, *sums;
    Real *divisors, *pixel_divisors;  // with missing values
    int32_t* needs_exact_sum;         // outputs, each times planes_ plus its plane
    ExactRows exact;
  };

  // Whether vectors run over the channels.
  bool keeps_pixels() const { return planes_ > kMaxPlanes; }

  // Whether equal taps must give their value, although no rounding sees to that.
  static bool keeps_flat(const ScalePlan& plan) {
    if (plan.arithmetic == Arithmetic::fixed || !plan.is_mean) return false;
    return plan.requant.changes_values() || !nodata::rounding_hides_errors(plan, sizeof(Real));
  }

  // A range of the whole signal's outputs, within this part.
  Range own(Range whole) const {
    const auto within = [this](int64_t output) {
      return std::clamp<int64_t>(output - taps_.ruled.first_output, 0, taps_.outputs);
    };
    return {within(whole.begin), within(whole.end)};
  }

  Range inside() const { return own({taps_.ruled.rule->seams[0].end, taps_.ruled.rule->seams[1].begin}); }

  Workspace workspace() const {
    const int64_t count = round_up(outputs_, kInts), of_sums = count * planes_ + 8 * kLanes<Real>,
                  of_pixels = std::max(plane_stride_ * planes_, of_sums);
    ScratchLayout layout;
    const auto reals = [&](int64_t size) { return layout.add(size * sizeof(Real)); };
    const BlockLayout<Real> block(count, weigher_.places, layout);
    const int64_t starts = layout.add(count * sizeof(int32_t)),
                  needs_exact_sum = layout.add(count * planes_ * sizeof(int32_t));
    const int64_t packed = layout.add(of_pixels * std::max(input_bytes_, output_bytes_));
    const int64_t pixels = reals(of_pixels), planes = reals(keeps_pixels() ? 0 : plane_stride_ * planes_),
                  sums = reals(of_sums);
    const int64_t divisors = reals(apply_nodata_ ? of_sums : 0),
                  pixel_divisors = reals(apply_nodata_ ? of_sums : 0);
    std::byte* const memory = scratch(layout.bytes);
    const auto reals_at = [=](int64_t offset) { return reinterpret_cast<Real*>(memory + offset); };
    Workspace space{
        block.in(memory),   block.in(memory),         memory + packed,
        reals_at(pixels),   reals_at(planes),         reals_at(sums),
        reals_at(divisors), reals_at(pixel_divisors), reinterpret_cast<int32_t*>(memory + needs_exact_sum),
        ExactRows(plan_)};
    if (skips_) space.applied.starts = reinterpret_cast<int32_t*>(memory + starts);
    for (int64_t i = 0; skips_ && i < count; ++i) space.applied.starts[i] = int32_t(i * rule_.window);
    return space;
  }

  void prepare(int64_t first, Workspace& space) const {
    const OutputBlock<Real>& block = space.block;
    weigher_.prepare(first, block);
    if (!repeats_ || bits_ == 0) return;
    // A short period may put weights right on a tie, in every block. An output inside has the exact ones.
    const int64_t period = rule_.period,
                  twin = inside().begin + ((first - inside().begin) % period + period) % period;
    for (int64_t i = 0; i < outputs_; ++i) {
      if (std::exchange(block.unsure_sums[i], 0) == 0) continue;
      if (i < period) space.exact.tabulate({twin + i, twin + i + 1});
      const int64_t skipped = i < period ? space.exact.taps.first[0] - taps_.ruled.start_of(twin + i) : 0;
      for (int64_t k = 0, tap = -skipped; k < rule_.window; ++k, ++tap) {
        block.weights[weigher_.place(i, k)] = i >= period ? block.weights[weigher_.place(i - period, k)]
                                              : tap >= 0 && tap < space.exact.taps.count[0]
                                                  ? Real(space.exact.pass.weights[tap]) * weigher_.last_place
                                                  : 0;
      }
    }
  }

  void run_block(const Place& place, Line source, Line target, int channels, Workspace& space) const {
    const int64_t count = round_up(place.count, kInts), pixel_bytes = channels * output_bytes_;
    const Real* const planes = read_planes(place, source, channels, space);
    const bool is_dense = target.stride == pixel_bytes;
    const bool in_place =
        is_dense && channels == 1 && plan_.output.dtype == kReal && count == place.count && !apply_nodata_;
    Real* const sums = in_place ? reinterpret_cast<Real*>(target.at(place.first)) : space.sums;
    int32_t* needs_exact_sum = space.needs_exact_sum;
    if constexpr (sizeof(Real) == 4) {
      if (keeps_pixels()) {
        apply_to_pixels(weigher_, space.applied, place.count, channels, planes, sums);
        if (!repeats_ || sum_error_ > 0)
          needs_exact_sum =
              check_pixels(space.block.unsure_sums, place.count, channels, sums, needs_exact_sum);
      }
    }
    for (int c = 0; c < channels && !keeps_pixels(); ++c) {
      const Real* const plane = planes + c * plane_stride_;
      if (apply_nodata_) {
        Real* const divisors = space.divisors + c * count;
        apply_nodata_(weigher_, space.applied, count, plane, reals_.input_marker, sums + c * count, divisors);
        needs_exact_sum = check_divisors(divisors, place.count, c, needs_exact_sum);
        continue;
      }
      weigher_.apply(space.applied, count, plane, sums + c * count);
      if (bits_ > 0 && (!repeats_ || sum_error_ > 0))
        needs_exact_sum =
            check_bytes(space.block.unsure_sums, place.count, c, sums + c * count, needs_exact_sum);
      if (is_float(plan_.input.dtype))
        needs_exact_sum =
            check_floats(space.applied, place.count, c, plane, sums + c * count, needs_exact_sum);
    }
    if (!in_place) write(space, channels, place.count, is_dense ? target.at(place.first) : space.packed);
    if (!is_dense)
      copy_lines(space.packed, target.at(place.first), pixel_bytes,
                 {place.count, pixel_bytes, target.stride});
    const auto write_exactly = [&](const ExactRows& rows, int64_t output, int64_t c) {
      rows.write(output, {source.data + c * input_bytes_, source.stride},
                 target.at(output) + c * output_bytes_);
    };
    for (const int32_t* entry = space.needs_exact_sum; entry != needs_exact_sum; ++entry) {
      const int64_t output = place.first + *entry / planes_;
      space.exact.tabulate({output, output + 1});
      write_exactly(space.exact, output, *entry % planes_);
    }
    for (const ExactRows& seam : seams_) {
      const int64_t end = std::min(seam.outputs().end, place.first + place.count);
      for (int64_t output = std::max(seam.outputs().begin, place.first); output < end; ++output)
        for (int c = 0; c < channels; ++c) write_exactly(seam, output, c);
    }
  }

  // Added to a sum of bytes, it makes rounding to even round ties up.
  Real nudge() const { return weigher_.last_place / 2; }

  // The result of a sum of bytes. Both count from the middle level.
  PYACL_INLINE Vec<Real> level_of(Vec<Real> sums) const {
    if (!requantizes_) return round_even(sums + nudge());
    const Requant& requant = plan_.requant;
    const int middle = plan_.input.dtype == DType::i8 ? 0 : 128;
    const auto one = Real(int64_t{1} << plan_.fraction_bits);
    const Vec<Real> kept =
        (round_even((sums + nudge() * (plan_.passes.front().shift > 0)) * one) + middle * one) / one;
    return Requantizer<Real>(requant, Rounding::half_even, middle - 128,
                             middle + 127)(kept - Real(requant.input_zero)) -
           Real(middle);
  }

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
    if (apply_nodata_)
      return reals_.write_means(sums, joined(space.divisors, space.pixel_divisors), count, items);
    const Requant& requant = plan_.requant;
    for (int64_t i = 0; requantizes_ && i < count; i += kLanes<Real>) {
      const Vec<Real> sum = load(sums + i);
      store(sums + i, bits_ > 0 ? level_of(sum)
                                : fma(sum - Real(requant.input_zero), splat(Real(requant.ratio)),
                                      splat(Real(requant.output_zero))));
    }
    if constexpr (sizeof(Real) == 4) {
      if (bits_ > 0) return write_levels(plan_.output.dtype, sums, count, requantizes_ ? 0 : nudge(), items);
    }
    reals_.write(sums, count, items);
  }

  static PYACL_INLINE void copy_bytes(std::byte* target, const std::byte* source, int64_t bytes) {
    bytes < 128 ? copy_few<64>(target, source, bytes) : void(std::memcpy(target, source, bytes));
  }

  // Copies pixels at any positions. Those that lie past an edge are the border's.
  void gather(Line source, Range positions, std::byte* target, int64_t pixel_bytes) const {
    const int64_t size = taps_.size;
    const Border border = taps_.ruled.rule->border;
    for (int64_t x = positions.begin, count; x < positions.end; x += count, target += count * pixel_bytes) {
      count = std::min(positions.end, x < 0 ? 0 : x < size ? size : positions.end) - x;
      const int64_t index = source_index(x, size, border);
      if (index == kOutside) {
        fill(target, count * pixel_bytes / input_bytes_, plan_.border_element, int(input_bytes_));
        continue;
      }
      // No rule reaches past the first repeat of the input, so the run keeps its direction.
      const int64_t stride = (count > 1 ? source_index(x + 1, size, border) - index : 1) * source.stride;
      copy_lines(source.at(index), target, pixel_bytes, {count, stride, pixel_bytes});
    }
  }

  const Real* read_planes(const Place& place, Line source, int channels, const Workspace& space) const {
    const int64_t pixel_bytes = channels * input_bytes_;
    const int64_t touched = space.applied.starts[round_up(place.count, kInts) - 1] + weigher_.reach;
    const Range read_positions{place.start, place.start + space.block.starts[place.count - 1] + rule_.window};
    const bool is_inside = read_positions.begin >= 0 && read_positions.end <= taps_.size;
    const int64_t count = skips_      ? place.count * rule_.window
                          : is_inside ? std::min(touched, taps_.size - place.start)
                                      : read_positions.size();
    const bool is_dense = is_inside && source.stride == pixel_bytes;
    if (skips_) {
      const int64_t window_bytes = rule_.window * pixel_bytes;
      const int32_t* const starts = space.block.starts;
      std::byte* window = space.packed;
      for (int64_t i = 0, end = place.count; i < end; ++i, window += window_bytes) {
        const int64_t start = place.start + starts[i];
        is_dense ? copy_bytes(window, source.at(start), window_bytes)
                 : gather(source, {start, start + rule_.window}, window, pixel_bytes);
      }
    } else if (!is_dense) {
      gather(source, {place.start, place.start + count}, space.packed, pixel_bytes);
    }
    const std::byte* const elements = skips_ || !is_dense ? space.packed : source.at(place.start);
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

  // Lists the sums that unsure weights could move to another level. Lane i has entry `first + i *
  // step`.
  PYACL_INLINE int32_t* check_levels(Vec<Real> sums, Vec<Real> unsure_sums, int64_t lanes, int64_t first,
                                     int64_t step, int32_t* needs_exact_sum) const {
    const Vec<Real> error = fma(unsure_sums, splat(128 * weigher_.last_place), splat(Real(sum_error_)));
    const auto differs = level_of(sums - error) != level_of(sums + error);
    if (__builtin_expect(!any(differs), true)) return needs_exact_sum;
    for (int64_t lane = 0; lane < std::min<int64_t>(kLanes<Real>, lanes); ++lane)
      if (differs[lane]) *needs_exact_sum++ = int32_t(first + lane * step);
    return needs_exact_sum;
  }

  int32_t* check_bytes(const Real* unsure_sums, int64_t count, int plane, const Real* sums,
                       int32_t* needs_exact_sum) const {
    for (int64_t i = 0; i < count; i += kLanes<Real>)
      needs_exact_sum = check_levels(load(sums + i), load(unsure_sums + i), count - i, i * planes_ + plane,
                                     planes_, needs_exact_sum);
    return needs_exact_sum;
  }

  int32_t* check_pixels(const Real* unsure_sums, int64_t count, int channels, const Real* sums,
                        int32_t* needs_exact_sum) const {
    for (int64_t i = 0; i < count; ++i, sums += channels) {
      for (int c = 0; c < channels && unsure_sums[i] + sum_error_ > 0; c += kLanes<Real>)
        needs_exact_sum = check_levels(load(sums + c), splat(unsure_sums[i]), channels - c, i * planes_ + c,
                                       1, needs_exact_sum);
    }
    return needs_exact_sum;
  }

  int32_t* check_divisors(const Real* divisors, int64_t count, int plane, int32_t* needs_exact_sum) const {
    for (int64_t i = 0; i < count; i += kLanes<Real>) {
      if (__builtin_expect(!any(load(divisors + i) < 0), true)) continue;
      for (int64_t k = i; k < std::min(i + kLanes<Real>, count); ++k)
        if (divisors[k] < 0) *needs_exact_sum++ = int32_t(k * planes_ + plane);
    }
    return needs_exact_sum;
  }

  // Lists the outputs that are not finite, but for those that surely weigh a NaN.
  int32_t* check_floats(const OutputBlock<Real>& block, int64_t count, int plane, const Real* taps,
                        const Real* sums, int32_t* needs_exact_sum) const {
    constexpr Real kSurelyNotZero = 1e-5;
    using Bits = Vec<SignedOfSize<sizeof(Real)>>;
    Bits odd{};
    for (int64_t i = 0; i < count; i += kLanes<Real>) odd |= Bits(load(sums + i) - load(sums + i));
    if (!any(odd != 0)) return needs_exact_sum;
    for (int64_t i = 0; i < count; ++i) {
      if (std::isfinite(sums[i])) continue;
      const Real* const window = taps + block.starts[i];
      int64_t k = 0;
      while (k < rule_.window &&
             !(std::isnan(window[k]) && std::fabs(block.weights[weigher_.place(i, k)]) > kSurelyNotZero))
        ++k;
      if (k == rule_.window) *needs_exact_sum++ = int32_t(i * planes_ + plane);
    }
    return needs_exact_sum;
  }

  const ScalePlan& plan_;
  const AxisTaps& taps_;
  const Polyphase& rule_;
  Lines lines_;
  const bool requantizes_ = plan_.requant.changes_values();
  int bits_;  // of the weights of bytes, or else 0
  int64_t input_bytes_, output_bytes_;
  int planes_;  // the channels that a block takes at a time
  Weigher<Real> weigher_;
  RealLines<Real> reals_;
  ApplyNodata<Real> apply_nodata_;
  ExactRows seams_[2];
  bool skips_;       // whether windows lie so far apart that only they are read
  bool repeats_;     // whether blocks are whole periods, and so share their taps
  int64_t outputs_;  // of a block
  int64_t plane_stride_;
  float sum_error_ = 0;  // of bytes, in levels
};

}  // namespace

}  // namespace pyacl::cpu::PYACL_TARGET::signal

namespace pyacl::cpu::PYACL_TARGET {

KernelPtr weighted_signal(const ScalePlan& plan) {
  if (plan.arithmetic == Arithmetic::nearest || !plan.is_polyphase()) return nullptr;
  if (plan.axes[plan.signal_axis()].ruled.phases().curves.is_double)
    return std::make_unique<signal::WeightedSignal<double>>(plan);
  return std::make_unique<signal::WeightedSignal<float>>(plan);
}

}  // namespace pyacl::cpu::PYACL_TARGET
