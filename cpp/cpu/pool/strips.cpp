// Small squares over few channels. Strips take any window whose taps outside the rows count for nothing, so
// under another border they read a padded copy. Inside long rows, windows one apart slide instead:
//
//   s s s s s s      s: strips
//   s - - - - s      -: sliding_squares.h
//   s s s s s s
#include "cpu/pool/geometries.h"
#include "cpu/pool/row_taps.h"
#include "cpu/pool/separable/margins.h"
#include "cpu/runtime/isa.h"

namespace pyacl::cpu::pool {
namespace {

constexpr int64_t kMostRows = 64;  // of a band
constexpr int64_t kBandBytes = tuning::kL1Bytes * 5 / 8, kSlidingBandBytes = 2 * tuning::kL2Bytes;
constexpr int64_t kMostSlidingRowBytes = 1 << 20;  // bounds the tables

// Whether the border only repeats taps that the window has anyway, which changes no extremum.
bool repeats_own_taps(const WindowAxis& axis) {
  bool does = true;
  for_each_alike({0, axis.outputs}, axis.interior(), [&](Range alike) {
    const auto [start, count] = axis.window(alike.begin);
    for (int64_t x = start; x < start + count; ++x)
      does &= axis.source(x) >= start && axis.source(x) < start + count;
  });
  return does;
}

bool is_padded(const PoolPlan& plan, const Reduction& reduction) {
  const auto &height = plan.axes[kHeight], &width = plan.axes[kWidth];
  if (height.interior().size() == height.outputs && width.interior().size() == width.outputs) return false;
  if (!repeats_input(plan.border())) return !BorderTotal(plan, reduction).is_neutral();
  return plan.statistic != Statistic::extremum || !repeats_own_taps(height) || !repeats_own_taps(width);
}

bool slides(const PoolPlan& plan, const FusedLoops& loops) {
  const int64_t bytes = plan.axes[kWidth].interior().size() * plan.input.inner * size_of(plan.input.dtype);
  return loops.squares &&
         bytes >= tuning::kSlidingRowBytesFrom * (plan.statistic == Statistic::extremum ? 2 : 1) &&
         plan.input.row_bytes() <= kMostSlidingRowBytes &&
         plan.axes[kHeight].interior().size() >= 2 * loops.kernel;
}

// A unit is a band of output rows of one plane.
class StripsKernel : public BoxKernel {
 public:
  StripsKernel(const PoolPlan& plan, const Reduction& reduction)
      : plan_(plan),
        reduction_(reduction),
        loops_(*reduction.fused_for(plan.axes[kWidth])),
        is_padded_(is_padded(plan, reduction)),
        slides_(slides(plan, loops_)),
        pixel_(plan.input.inner * size_of(plan.input.dtype)),
        length_(std::max<int64_t>(plan.output.row_length(), reduction.lanes)),
        slack_(round_up(plan.axes[kWidth].kernel * pixel_ + 2 * reduction.lanes * size_of(plan.input.dtype),
                        64)),
        interior_(plan.axes[kHeight].interior()) {
    const WindowAxis &height = plan.axes[kHeight], &width = plan.axes[kWidth];
    // A band's input and output stay in the nearest cache while its strips pass over them.
    const int64_t bytes_per_row = height.stride * plan.input.row_bytes() + plan.output.row_bytes();
    // NEON's cores are shorter of instructions, and each band reads some rows that the last one did.
    const int64_t least_rows = (slides_                     ? 8
                                : active_isa() == Isa::neon ? 4
                                                            : 2) *
                               height.kernel / height.stride;
    const int64_t rows = std::clamp<int64_t>((slides_ ? kSlidingBandBytes : kBandBytes) / bytes_per_row,
                                             least_rows, kMostRows);
    rows_ = round_up(ceil_div(height.outputs, ceil_div(height.outputs, rows)), slides_ ? 2 : 1);
    bands_.outer = plan.output.outer;
    bands_.size = {plan.output.size[kDepth], ceil_div(height.outputs, rows_), 1};
    units = bands_.rows();
    unit_nanoseconds =
        double(rows_ + height.kernel) * double(ceil_div(length_, reduction.lanes) * height.kernel) * 0.6;
    const Range columns = width.interior(), ungated = is_padded_ ? width.fully_divided() : columns;
    inside_ = {ungated.begin * plan.input.inner, ungated.end * plan.input.inner};
    sliding_ = {round_up(columns.begin * pixel_, kWidestVector) / size_of(plan.input.dtype),
                columns.end * plan.input.inner};
    build_gates();
    if (reduction.divisor) build_divisors();
  }

  int64_t table_bytes() const override {
    return int64_t(gates_.size() + divisors_.size() * 2 * length_ * reduction_.total_size);
  }

  Box box(int64_t unit) const override {
    const RowCursor band(bands_, unit);
    const Tensor& output = plan_.output;
    return {{band.outer, band.outer + 1},
            {{{band.depth, band.depth + 1},
              nth_chunk(band.height, rows_, output.size[kHeight]),
              {0, output.size[kWidth]}}},
            {0, output.inner}};
  }

  void run(const Buffers& buffers, Range range) const override {
    const bool is_dense = buffers.input.is_dense(plan_.input);
    const bool planes_follow = is_dense && buffers.output.is_dense(plan_.output) &&
                               bands_.size[kHeight] == 1 && !is_padded_ && !slides_;
    // Only where the array goes on at both ends may loads reach outside a band's rows.
    const int64_t near_end = ceil_div(slack_, plan_.input.row_bytes() * plan_.input.size[kHeight]);
    for (int64_t unit = range.begin, planes; unit < range.end; unit += planes) {
      planes = planes_follow && unit >= near_end ? std::min(range.end, units - near_end) - unit : 1;
      planes = std::clamp<int64_t>(planes, 1, is_short() ? 16 : INT64_MAX);
      const RowCursor at(bands_, unit);
      const Planes some{buffers, at.outer, at.depth, planes, is_dense};
      const Range rows = nth_chunk(at.height, rows_, plan_.output.size[kHeight]);
      slides_ ? slide(some, rows) : walk(some, rows, {0, length_});
    }
  }

 private:
  struct Planes {
    const Buffers& buffers;
    int64_t outer, depth, count;
    bool is_dense;

    const std::byte* source(int64_t row) const { return buffers.input.row<std::byte>(outer, depth, row); }
    std::byte* target(int64_t row) const { return buffers.output.row<std::byte>(outer, depth, row); }
  };

  bool is_short() const { return plan_.output.row_length() < reduction_.lanes; }

  // The positions on an axis whose taps count.
  Range counted(const WindowAxis& axis) const {
    return is_padded_ ? Range{-axis.before, axis.size + axis.after} : Range{0, axis.size};
  }

  // The counted positions that the windows of `outputs` span.
  Range spanned(const WindowAxis& axis, Range outputs) const {
    const Range all = AxisTile{axis, outputs, {0, axis.kernel}}.positions();
    return {std::max(all.begin, counted(axis).begin), std::min(all.end, counted(axis).end)};
  }

  void slide(const Planes& plane, Range band) const {
    const auto& [depth, height, width] = plan_.axes;
    Range rows{std::max(band.begin, interior_.begin), std::min(band.end, interior_.end)};
    if (rows.size() < 2) return walk(plane, band, {0, length_});
    rows.end -= rows.size() % 2;
    if (band.begin < rows.begin) walk(plane, {band.begin, rows.begin}, {0, length_});

    const int64_t taps[] = {0, pixel_}, offset = sliding_.begin * size_of(plan_.input.dtype);
    LoopArgs args{plane.source(rows.begin - height.before) + (offset - width.before * pixel_),
                  plane.target(rows.begin) + offset,
                  {taps, width.kernel},
                  sliding_.size(),
                  reduction_.neutral,
                  {rows.size(), plane.buffers.input.row_stride, plane.buffers.output.row_stride}};
    if (reduction_.divisor) args.divisor = reduction_.divisor(plan_.window_taps());
    loops_.squares(args, reduction_.constants);

    if (sliding_.begin > 0) walk(plane, rows, {0, sliding_.begin});
    if (sliding_.end < length_)
      walk(plane, rows, {sliding_.end / reduction_.lanes * reduction_.lanes, length_});
    if (rows.end < band.end) walk(plane, {rows.end, band.end}, {0, length_});
  }

  // Writes the strips of some rows.
  void walk(const Planes& planes, Range rows, Range columns) const {
    const auto& [depth, height, width] = plan_.axes;
    const Buffers& buffers = planes.buffers;
    const Range present = spanned(height, rows);
    const int64_t top = rows.begin * height.stride - height.before, count = rows.size();
    const int64_t row_bytes = plan_.input.row_bytes(), out_bytes = plan_.output.row_bytes();

    const std::byte* divisors[kMostRows];
    for (int64_t row = rows.begin; reduction_.divisor && row < rows.end; ++row) {
      const bool is_interior = row >= interior_.begin && row < interior_.end;
      divisors[row - rows.begin] = divisors_[is_interior ? height.kernel : height.divisor(row)].data();
    }
    Strips strips{planes.source(std::max<int64_t>(present.begin, 0)),
                  planes.target(rows.begin),
                  {count, buffers.input.row_stride, buffers.output.row_stride},
                  {planes.count, row_bytes * height.size, out_bytes * height.outputs},
                  {present.begin - top, present.end - top},
                  length_,
                  width.stride * pixel_,
                  columns,
                  &gates_[columns.begin * round_up(width.kernel, width.stride) * reduction_.total_size],
                  divisors,
                  inside_};
    if (!slides_) {
      strips.source_ahead =
          round_up(tuning::kPrefetchFar, std::min(count * height.stride, height.size) * row_bytes);
      if (count < height.outputs) strips.source_ahead += (height.kernel - height.stride) * row_bytes;
      strips.target_ahead = round_up(tuning::kPrefetchNear, count * out_bytes);
    }

    const int64_t offset = strips.source - buffers.input.data;
    const bool copies = is_padded_ || !planes.is_dense || offset < slack_ ||
                        offset + present.size() * row_bytes + slack_ > plan_.input.bytes();
    const Range pixels = copies ? pixels_of(columns) : Range{},
                held = copies ? spanned(width, pixels) : Range{};
    const int64_t pitch = held.size() * pixel_, bytes = present.size() * pitch;
    ScratchLayout layout;
    layout.add(copies ? bytes + 2 * slack_ : 0);
    const int64_t results = layout.add(is_short() ? planes.count * count * out_bytes + kWidestVector : 0);
    std::byte* const memory = layout.bytes ? scratch(layout.bytes) : nullptr;
    if (copies) {
      std::memset(memory, 0, slack_);
      std::memset(memory + slack_ + bytes, 0, slack_);
      if (is_padded_) {
        copy_padded(planes, present, pixels, memory + slack_, pitch);
      } else {
        copy_lines(strips.source + held.begin * pixel_, memory + slack_, pitch,
                   {present.size(), buffers.input.row_stride, pitch});
      }
      strips.source = memory + slack_;
      strips.rows.source_step = pitch;
    }
    if (is_short()) {  // each row spills into the next, which is written later
      strips.target = memory + results;
      strips.rows.target_step = out_bytes;
    }
    strips.source = moved_by(strips.source, -(held.begin + width.before) * pixel_);
    loops_.strips(strips, reduction_.constants);
    if (is_short()) {
      copy_lines(strips.target, planes.target(rows.begin), out_bytes,
                 {planes.count * count, out_bytes, count > 1 ? buffers.output.row_stride : out_bytes});
    }
  }

  // The output pixels that the strips of those elements touch.
  Range pixels_of(Range columns) const {
    const int64_t inner = plan_.input.inner;
    return {std::min(columns.begin, length_ - reduction_.lanes) / inner,
            std::min(ceil_div(columns.end, inner), plan_.output.size[kWidth])};
  }

  // The taps of `pixels` in the rows at those positions.
  void copy_padded(const Planes& plane, Range rows, Range pixels, std::byte* target, int64_t pitch) const {
    const WindowAxis &height = plan_.axes[kHeight], &width = plan_.axes[kWidth];
    const int size = size_of(plan_.input.dtype);
    // The last window may overhang the padding, and the pitch has no room for that.
    WindowAxis positions = width;
    positions.kernel = positions.stride = 1;
    const Range held = spanned(width, pixels);
    const AxisTile columns{positions, {held.begin + width.before, held.end + width.before}, {0, 1}};
    const Filler constant(plan_.border_value, size);
    for_each_alike(rows, {0, height.size}, [&](Range alike) {
      std::byte* const first = target + (alike.begin - rows.begin) * pitch;
      const int64_t row = height.source(alike.begin);
      if (row == kOutside) return constant.write(first, pitch, 1, 0);
      unfold_rows(reduction_, columns, pixel_, plane.source(row), first,
                  {alike.size(), plane.buffers.input.row_stride, pitch}, constant);
    });
  }

  // For each strip and tap, all ones in the lanes that are inside both the row and the window.
  void build_gates() {
    const WindowAxis& width = plan_.axes[kWidth];
    const int64_t lanes = reduction_.lanes, inner = plan_.input.inner, size = reduction_.total_size;
    const int64_t tap_lanes = width.stride * lanes;
    const Range row{counted(width).begin * inner, counted(width).end * inner};
    gates_.assign(ceil_div(length_, lanes) * round_up(width.kernel, width.stride) * lanes * size,
                  std::byte{0xff});
    std::byte* gate = gates_.data();
    for (int64_t next = 0; next < length_; next += lanes) {
      for (int64_t tap = 0; tap < width.kernel; tap += width.stride, gate += tap_lanes * size) {
        const int64_t first = std::min(next, length_ - lanes) * width.stride + (tap - width.before) * inner;
        const bool is_single = tap + width.stride > width.kernel;
        if (first >= row.begin && first + tap_lanes <= row.end && !is_single) continue;
        for (int64_t lane = 0; lane < tap_lanes; ++lane) {
          if (first + lane < row.begin || first + lane >= row.end || (is_single && lane % 2 == 1)) {
            std::memset(gate + lane * size, 0, size);
          }
        }
      }
    }
  }

  void build_divisors() {
    const WindowAxis &height = plan_.axes[kHeight], &width = plan_.axes[kWidth];
    const int64_t bytes = length_ * reduction_.total_size;
    divisors_.resize(height.kernel + 1);
    for_each_alike({0, height.outputs}, interior_, [&](Range alike) {
      const int64_t rows = height.divisor(alike.begin);
      if (!divisors_[rows].empty()) return;
      divisors_[rows].resize(2 * bytes);
      std::byte* counts = divisors_[rows].data();
      write_divisors(reduction_, width, {0, width.outputs}, plan_.input.inner, rows, length_, counts,
                     counts + bytes);
    });
  }

  const PoolPlan& plan_;
  Reduction reduction_;
  FusedLoops loops_;
  bool is_padded_, slides_;
  int64_t pixel_;   // its bytes
  int64_t length_;  // of an output row, or of a vector if that is more
  int64_t slack_;   // the bytes that loads may reach past either end of a row
  Range interior_;  // output rows
  int64_t rows_;
  Range inside_, sliding_;  // the elements of an output row that need no gates, and that slide
  Tensor bands_;            // counted like rows
  std::vector<std::byte> gates_;
  std::vector<std::vector<std::byte>> divisors_;  // by the rows in a window
};

bool fits(const PoolPlan& plan, const Reduction& reduction) {
  const auto& [depth, height, width] = plan.axes;
  const FusedLoops* loops = reduction.fused_for(width);
  if (!loops || !loops->strips || loops != reduction.fused_for(height) ||
      (width.stride > 1 && plan.input.inner > 1))
    return false;
  if (depth.kernel > 1 || depth.stride > 1 || depth.before != 0 || depth.outputs != depth.size) return false;
  for (const WindowAxis* axis : {&height, &width}) {
    if (axis->before < 0 || axis->before > axis->kernel - axis->stride || axis->after >= axis->kernel)
      return false;
  }
  if (is_padded(plan, reduction) && height.size * plan.input.row_bytes() < tuning::kPaddedPlaneBytesFrom)
    return false;
  return plan.input.row_bytes() <= tuning::kStripsRowBytesUpTo || slides(plan, *loops);
}

}  // namespace

std::unique_ptr<BoxKernel> strips_kernel(const PoolPlan& plan, const Reduction& reduction) {
  return fits(plan, reduction) ? std::make_unique<StripsKernel>(plan, reduction) : nullptr;
}

}  // namespace pyacl::cpu::pool
