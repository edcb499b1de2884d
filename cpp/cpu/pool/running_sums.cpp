// Pooling by running sums: each window is the one before, with one tap more and one less.
//
//   input --depth--> a slice of totals --height--> a few rows --width--> sums --> results
//
// Each step keeps only the last window's totals, so memory does not grow with the first axis's window.
#include "cpu/pool/row_taps.h"
#include "cpu/pool/separable/axis_pass.h"
#include "cpu/pool/separable/margins.h"
#include "cpu/pool/separable/tile_results.h"

namespace pyacl::cpu::pool {
namespace {

constexpr int64_t kMostTaps = 1 << 14;  // of the longest side
// Of totals: a row, the rows that finish together, and a slice.
constexpr int64_t kRowBytes = tuning::kL1Bytes, kGroupBytes = tuning::kL1Bytes / 4,
                  kSliceBytes = 2 * tuning::kL2Bytes;
constexpr int64_t kInputLines = 8;         // that a loop takes
constexpr int64_t kLongestBand = 1 << 12;  // outputs, which bounds the list of their taps
constexpr double kNanosecondsPerVector = 5, kUnitNanoseconds = 30e3;

struct RunningLayout {
  int first_axis;  // along which sums run: the depth, or the height
  PerAxis<int64_t> tile;
  int64_t channels, least_held, group_rows;

  // Rows have a vector's room at either end, and if they are whole, their margins'.
  bool has_whole_rows;
  int64_t lead, pitch, slice_pitch;

  ResultsLayout results;
  int64_t slice, rows, unfolded, sums, scratch_bytes;

  RunningLayout(const PoolPlan& plan, const Reduction& r) {
    const auto& [depth, height, width] = plan.axes;
    first_axis = depth.kernel > 1 || depth.interior().size() < depth.outputs ? kDepth : kHeight;
    const auto positions = [&](int axis) { return tile[axis] + plan.axes[axis].kernel - 1; };
    const auto held = [&](int axis, int64_t least) {
      return std::min(positions(axis) + 2 * least, plan.axes[axis].size);
    };
    const auto row_bytes = [&] { return positions(kWidth) * channels * r.total_size; };
    const auto slice_bytes = [&] {
      return first_axis == kDepth ? held(kHeight, 1) * held(kWidth, r.lanes) * channels * r.total_size : 0;
    };
    const auto halves = [&](int axis, int64_t least_windows) {
      if (tile[axis] < 2 * least_windows * plan.axes[axis].kernel) return false;
      tile[axis] = ceil_div(tile[axis], 2);
      return true;
    };
    const auto halves_channels = [&](int64_t least_vectors) {
      if (channels <= least_vectors * r.lanes) return false;
      channels = round_up(ceil_div(channels, 2), r.lanes);
      return true;
    };

    // Cuts that repeat least work come first.
    tile = {first_axis == kDepth ? depth.outputs : 1, height.outputs, width.outputs};
    channels = plan.input.inner;
    const auto cut = [&] {
      if (row_bytes() > kRowBytes && (halves(kWidth, 8) || halves_channels(16))) return true;
      if (row_bytes() > 4 * kRowBytes && (halves_channels(4) || halves(kWidth, 2) || halves_channels(1)))
        return true;
      if (slice_bytes() > kSliceBytes && (halves(kHeight, 4) || halves_channels(4))) return true;
      return slice_bytes() > 4 * kSliceBytes &&
             (halves_channels(1) || halves(kHeight, 1) || halves(kWidth, 1));
    };
    for (bool was_cut = true; was_cut;) was_cut = cut();

    // A band pays for its first window, whose taps cost a tenth of what outputs do.
    const double line_nanoseconds =
        double(tile[kWidth] * channels * (first_axis == kDepth ? tile[kHeight] : 1)) / r.lanes *
        kNanosecondsPerVector;
    const int64_t band =
        std::max(plan.axes[first_axis].kernel / 2, int64_t(kUnitNanoseconds / line_nanoseconds) + 1);
    tile[first_axis] = ceil_div(tile[first_axis], ceil_div(tile[first_axis], band));

    const int64_t pixel = channels * r.total_size, vector = r.vector_bytes();
    least_held = ceil_div(r.lanes, channels);
    has_whole_rows =
        tile[kWidth] == width.outputs && width.before >= 0 && positions(kWidth) >= width.before + width.size;
    lead = vector + (has_whole_rows ? round_up(width.before * pixel, vector) : 0);
    pitch = round_up(std::max(positions(kWidth), held(kWidth, least_held)) * pixel, vector) + 2 * vector;
    slice_pitch = round_up(held(kWidth, least_held) * pixel, vector);
    const bool flattens = r.divisor && tile[kHeight] == height.outputs && tile[kWidth] == width.outputs &&
                          width.outputs * pixel <= 16 * vector && height.outputs * pitch <= 8 * kGroupBytes;
    group_rows = flattens ? height.outputs : std::clamp<int64_t>(kGroupBytes / pitch, 1, tile[kHeight]);

    ScratchLayout scratch;
    slice = scratch.add(first_axis == kDepth ? held(kHeight, 1) * slice_pitch : 0);
    rows = scratch.add(lead + group_rows * pitch) + lead;
    unfolded = scratch.add(has_whole_rows || channels >= r.lanes ? 0 : vector + group_rows * pitch) + vector;
    sums = scratch.add(group_rows * pitch);
    results = {plan, r, group_rows, tile[kWidth], channels, flattens, scratch};
    scratch_bytes = scratch.bytes;
  }
};

// One axis of a tile.
class RunningAxis {
 public:
  // Taps lie `step` bytes apart. One outside the input is worth `outside`.
  void aim(const AxisTile& tile, int64_t step, Element outside) {
    first_ = tile.outputs.begin;
    kernel_ = tile.axis.kernel;
    outside_ = outside;
    const Range positions = tile.positions(), held = tile.held[0];
    taps_.resize(positions.size());
    for (int64_t x = positions.begin; x < positions.end; ++x) {
      taps_[x - positions.begin] = x >= held.begin && x < held.end   ? (x - held.begin) * step
                                   : tile.axis.source(x) == kOutside ? kNowhere
                                                                     : tile.slot(x) * step;
    }
  }

  // Writes the totals of `outputs`, `running.output_step` apart, in loops of up to `most` taps.
  void write(Reduction::RunningSumLoop loop, const Constants& constants, LoopArgs args, RunningSum running,
             Range outputs, int64_t most) const {
    args.seed = outside_;
    if (outputs.begin == first_) {
      for_each_chunk({0, kernel_}, most, [&](Range taps) {
        args.taps = &taps_[taps.begin];
        args.tap_count = taps.size();
        loop(args, {nullptr, taps.begin == 0 ? kNowhere : 0, 0}, constants);
      });
      ++outputs.begin;
      args.target += running.output_step;
      running.previous = -running.output_step;
    }
    for_each_chunk(outputs, most, [&](Range some) {
      running.leaving = &taps_[some.begin - first_ - 1];
      args.taps = running.leaving + kernel_;
      args.tap_count = some.size();
      loop(args, running, constants);
      args.target += some.size() * running.output_step;
      running.previous = -running.output_step;
    });
  }

 private:
  std::vector<int64_t> taps_;
  int64_t first_, kernel_;
  Element outside_;
};

class RunningTile {
 public:
  RunningTile(const PoolPlan& plan, const Reduction& r, const RunningLayout& layout, const Buffers& buffers)
      : plan_(plan),
        r_(r),
        layout_(layout),
        input_(buffers.input),
        scratch_(scratch(layout.scratch_bytes)),
        pixel_(layout.channels * r.total_size),
        results_(plan, r, layout.results, buffers.output, scratch_) {
    outside_[kDepth] = plan.border() == Border::constant ? r.totals_of(plan.border_value)[0] : r.neutral;
    for (const int axis : {kDepth, kHeight})
      outside_[axis + 1] = r.repeat(outside_[axis], plan.axes[axis].kernel);
    // Stale lanes reach no result, but they could raise a flag.
    const int64_t stale = layout.rows - layout.lead;
    if (r.retry_flags) std::memset(scratch_ + stale, 0, layout.results.divisors - stale);
  }

  void write(const Box& box) {
    const auto axis_tile = [&](int axis) {
      return AxisTile{plan_.axes[axis], box.ranges[axis], {0, plan_.axes[axis].kernel}};
    };
    AxisTile height = axis_tile(kHeight), width = axis_tile(kWidth);
    const bool runs_along_depth = layout_.first_axis == kDepth;
    if (!layout_.has_whole_rows) width.hold_sources(layout_.least_held);
    if (runs_along_depth)
      height.hold_sources(1), axes_[kDepth].aim(axis_tile(kDepth), input_.depth_stride, outside_[kDepth]);
    axes_[kHeight].aim(height, runs_along_depth ? layout_.slice_pitch : input_.row_stride, outside_[kHeight]);
    if (layout_.channels >= r_.lanes) axes_[kWidth].aim(width, pixel_, outside_[kWidth]);

    std::byte *const slice = scratch_ + layout_.slice, *const rows = scratch_ + layout_.rows;
    for_each_chunk(box.ranges[kDepth], 1, [&](Range depth) {
      if (runs_along_depth) {
        height.for_each_held([&](Range held, int64_t slot) {
          running_input(kDepth, box, width, input_.row<std::byte>(box.planes.begin, 0, held.begin),
                        slice + slot * layout_.slice_pitch,
                        {held.size(), input_.row_stride, layout_.slice_pitch}, {nullptr, 0, 0}, depth);
        });
      }
      for_each_chunk(box.ranges[kHeight], layout_.group_rows, [&](Range group) {
        const RunningSum down{nullptr, (layout_.group_rows - 1) * layout_.pitch, layout_.pitch};
        if (runs_along_depth) {
          axes_[kHeight].write(r_.running_totals, r_.constants,
                               {slice, rows, kNoTaps, width.held_count() * layout_.channels}, down, group,
                               kTapsAtOnce);
        } else {
          running_input(kHeight, box, width,
                        input_.row<std::byte>(box.planes.begin, depth.begin - plan_.axes[kDepth].before, 0),
                        rows, {1, 0, 0}, down, group);
        }
        const Box outputs{box.planes, {depth, group, width.outputs}, box.channels};
        const int64_t pitch = results_.flattens(outputs) ? width.outputs.size() * pixel_ : layout_.pitch;
        running_along(width, {group.size(), layout_.pitch, pitch});
        results_.write(outputs, {scratch_ + layout_.sums, nullptr, kOneTap, 0, r_.neutral, {1, pitch, 0}},
                       r_.finish);
      });
    });
  }

 private:
  // For the held columns of some rows.
  void running_input(int axis, const Box& box, const AxisTile& width, const std::byte* source,
                     std::byte* target, Lines rows, const RunningSum& running, Range outputs) const {
    const int64_t inner = plan_.input.inner, channels = layout_.channels;
    source += first_lane(box, plan_, r_, channels) * r_.input_size;
    width.for_each_held([&](Range held, int64_t slot) {
      const Lines pixels{channels < inner ? held.size() : 1, inner * r_.input_size, pixel_};
      LoopArgs args{source + held.begin * pixels.source_step, target + slot * pixel_, kNoTaps,
                    channels < inner ? channels : held.size() * channels};
      if (plan_.input.bytes() >= tuning::kPrefetchFromBytes)
        args.ahead = axis == kDepth ? input_.depth_stride : layout_.group_rows * input_.row_stride;
      block_loop(args, pixels, rows, [&](const LoopArgs& lines) {
        axes_[axis].write(r_.running_input, r_.constants, lines, running, outputs, kInputLines);
      });
    });
  }

  void running_along(const AxisTile& width, Lines lines) const {
    std::byte* const rows = scratch_ + layout_.rows;
    const int64_t channels = layout_.channels, pitch = layout_.pitch;
    LoopArgs args{rows, scratch_ + layout_.sums, {nullptr, width.axis.kernel}, channels};
    args = with_lines(args, lines);
    if (channels >= r_.lanes)
      return axes_[kWidth].write(r_.running_totals, r_.constants, args, {nullptr, 0, pixel_}, width.outputs,
                                 kMostTaps);

    const Range positions = width.positions();
    const bool is_inside = positions.begin >= 0 && positions.end <= width.axis.size;
    std::byte* const unfolded = layout_.has_whole_rows || is_inside
                                    ? rows + (positions.begin - width.held[0].begin) * pixel_
                                    : scratch_ + layout_.unfolded;
    if (!is_inside)
      unfold_rows(r_, width, pixel_, rows, unfolded, {lines.count, pitch, pitch},
                  Filler(r_, {outside_[kWidth]}));
    args.source = unfolded;
    args.length = width.outputs.size() * channels;
    r_.running_along(args, channels);
  }

  const PoolPlan& plan_;
  const Reduction& r_;
  const RunningLayout& layout_;
  View input_;
  std::byte* scratch_;
  int64_t pixel_;
  TileResults results_;
  PerAxis<Element> outside_;
  PerAxis<RunningAxis> axes_;
};

// A unit is a band of a tile, along the first axis. Bands that follow each other share their first window.
class RunningSumsKernel : public BoxKernel {
 public:
  RunningSumsKernel(const PoolPlan& plan, const Reduction& reduction, const RunningLayout& layout)
      : plan_(plan), reduction_(reduction), layout_(layout) {
    units = plan.output.outer * ceil_div(plan.output.inner, layout.channels);
    for (int axis = 0; axis < 3; ++axis) units *= tiles(axis);
    unit_nanoseconds =
        double(plan.output.elements()) / reduction.lanes * kNanosecondsPerVector / double(units);
  }

  Box box(int64_t unit) const override {
    const auto next = [&](int64_t size, int64_t whole) {
      const int64_t count = ceil_div(whole, size);
      return nth_chunk(std::exchange(unit, unit / count) % count, size, whole);
    };
    Box box;
    for (int i = 0; i < 3; ++i) {
      const int axis = (layout_.first_axis + i) % 3;
      box.ranges[axis] = next(layout_.tile[axis], plan_.output.size[axis]);
    }
    box.channels = next(layout_.channels, plan_.output.inner);
    box.planes = {unit, unit + 1};
    return box;
  }

  void run(const Buffers& buffers, Range range) const override {
    RunningTile run(plan_, reduction_, layout_, buffers);
    const int axis = layout_.first_axis;
    for (int64_t unit = range.begin; unit < range.end;) {
      Box joined = box(unit);
      Range& band = joined.ranges[axis];
      while (++unit < range.end && unit % tiles(axis) != 0 && band.size() < kLongestBand)
        band.end = std::min(band.end + layout_.tile[axis], plan_.output.size[axis]);
      run.write(joined);
    }
  }

 private:
  int64_t tiles(int axis) const { return ceil_div(plan_.output.size[axis], layout_.tile[axis]); }

  const PoolPlan& plan_;
  Reduction reduction_;
  RunningLayout layout_;
};

}  // namespace

std::unique_ptr<BoxKernel> running_sums_kernel(const PoolPlan& plan, const Reduction& reduction) {
  if (!reduction.running_input || reduction.lanes_per_element > 1 ||
      plan.input.row_length() < reduction.lanes)
    return nullptr;
  int64_t longest = 0;
  for (const WindowAxis& axis : plan.axes) {
    // Few outputs do not pay for the first window.
    if (axis.is_adaptive() || axis.stride != 1 || axis.dilation != 1 || axis.kernel > 4 * axis.outputs)
      return nullptr;
    longest = std::max(longest, axis.kernel);
  }
  if (longest < tuning::kRunningSumsSideFrom || longest > kMostTaps) return nullptr;
  const RunningLayout layout(plan, reduction);
  return layout.scratch_bytes <= kScratchBudget ? std::make_unique<RunningSumsKernel>(plan, reduction, layout)
                                                : nullptr;
}

}  // namespace pyacl::cpu::pool
