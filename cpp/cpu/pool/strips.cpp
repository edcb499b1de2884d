#include "cpu/common/lines.h"
#include "cpu/pool/geometries.h"
#include "cpu/pool/row_taps.h"
#include "cpu/runtime/isa.h"

namespace pyacl::cpu::pool {
namespace {

constexpr int64_t kMostRows = 64;  // of a band
constexpr int64_t kBandBytes = tuning::kL1Bytes * 5 / 8;

// A unit is a band of output rows of one plane.
class StripsKernel : public BoxKernel {
 public:
  StripsKernel(const PoolPlan& plan, const Reduction& reduction)
      : plan_(plan),
        reduction_(reduction),
        loop_(reduction.fused_for(plan.axes[kWidth])->strips),
        length_(std::max<int64_t>(plan.output.row_length(), reduction.lanes)),
        slack_(round_up(
            (plan.axes[kWidth].kernel * plan.input.inner + 2 * reduction.lanes) * size_of(plan.input.dtype),
            64)) {
    const WindowAxis& height = plan.axes[kHeight];
    // A band's input and output stay in the nearest cache while its strips pass over them.
    const int64_t bytes_per_row = height.stride * plan.input.row_bytes() + plan.output.row_bytes();
    // NEON's cores are shorter of instructions, and each band reads some rows that the last one did.
    const int64_t least_rows = (active_isa() == Isa::neon ? 4 : 2) * height.kernel / height.stride;
    const int64_t rows = std::clamp<int64_t>(kBandBytes / bytes_per_row, least_rows, kMostRows);
    rows_ = ceil_div(height.outputs, ceil_div(height.outputs, rows));
    bands_.outer = plan.output.outer;
    bands_.size = {plan.output.size[kDepth], ceil_div(height.outputs, rows_), 1};
    units = bands_.rows();
    unit_nanoseconds =
        double(rows_ + height.kernel) * double(ceil_div(length_, reduction.lanes) * height.kernel) * 0.6;
    const Range columns = plan.axes[kWidth].interior();
    inside_ = {columns.begin * plan.input.inner, columns.end * plan.input.inner};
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
    const bool planes_follow = is_dense && buffers.output.is_dense(plan_.output) && bands_.size[kHeight] == 1;
    // Only where the array goes on at both ends may loads reach outside a band's rows.
    const int64_t near_end = ceil_div(slack_, plan_.input.row_bytes() * plan_.input.size[kHeight]);
    for (int64_t unit = range.begin, planes; unit < range.end; unit += planes) {
      planes = planes_follow && unit >= near_end ? std::min(range.end, units - near_end) - unit : 1;
      planes = std::clamp<int64_t>(planes, 1, is_short() ? 16 : INT64_MAX);
      run_band(buffers, RowCursor(bands_, unit), planes, is_dense);
    }
  }

 private:
  bool is_short() const { return plan_.output.row_length() < reduction_.lanes; }

  void run_band(const Buffers& buffers, const RowCursor& band, int64_t planes, bool is_dense) const {
    const auto& [depth, height, width] = plan_.axes;
    const int64_t first = band.height * rows_, rows = std::min(rows_, height.outputs - first);
    const int64_t top = first * height.stride - height.before,
                  bottom = top + (rows - 1) * height.stride + height.kernel;
    const Range present{std::max<int64_t>(top, 0), std::min(bottom, height.size)};
    const int64_t row_bytes = plan_.input.row_bytes(), pixel = plan_.input.inner * size_of(plan_.input.dtype);
    const int64_t out_bytes = plan_.output.row_bytes();
    std::byte* const output = buffers.output.row<std::byte>(band.outer, band.depth, first);

    const std::byte* divisors[kMostRows];
    for (int64_t row = 0; reduction_.divisor && row < rows; ++row) {
      const bool is_interior = first + row >= interior_.begin && first + row < interior_.end;
      divisors[row] = divisors_[is_interior ? height.kernel : height.divisor(first + row)].data();
    }
    Strips strips{buffers.input.row<std::byte>(band.outer, band.depth, present.begin),
                  output,
                  {rows, buffers.input.row_stride, buffers.output.row_stride},
                  {planes, row_bytes * height.size, out_bytes * height.outputs},
                  {present.begin - top, present.end - top},
                  length_,
                  width.stride * pixel,
                  gates_.data(),
                  divisors,
                  inside_};
    strips.source_ahead =
        round_up(tuning::kPrefetchFar, std::min(rows * height.stride, height.size) * row_bytes);
    if (rows < height.outputs) strips.source_ahead += (height.kernel - height.stride) * row_bytes;
    strips.target_ahead = round_up(tuning::kPrefetchNear, rows * out_bytes);

    const int64_t offset = strips.source - buffers.input.data, bytes = present.size() * row_bytes;
    const bool copies = !is_dense || offset < slack_ || offset + bytes + slack_ > plan_.input.bytes();
    ScratchLayout layout;
    layout.add(copies ? bytes + 2 * slack_ : 0);
    const int64_t results = layout.add(is_short() ? planes * rows * out_bytes + kWidestVector : 0);
    std::byte* const memory = layout.bytes ? scratch(layout.bytes) : nullptr;
    if (copies) {
      std::memset(memory, 0, slack_);
      std::memset(memory + slack_ + bytes, 0, slack_);
      copy_lines(strips.source, memory + slack_, row_bytes,
                 {present.size(), buffers.input.row_stride, row_bytes});
      strips.source = memory + slack_;
      strips.rows.source_step = row_bytes;
    }
    if (is_short()) {  // each row spills into the next, which is written later
      strips.target = memory + results;
      strips.rows.target_step = out_bytes;
    }
    strips.source -= width.before * pixel;
    loop_(strips, reduction_.constants);
    if (is_short()) {
      copy_lines(strips.target, output, out_bytes,
                 {planes * rows, out_bytes, rows > 1 ? buffers.output.row_stride : out_bytes});
    }
  }

  // For each strip and tap, all ones in the lanes that are inside both the row and the window.
  void build_gates() {
    const WindowAxis& width = plan_.axes[kWidth];
    const int64_t lanes = reduction_.lanes, inner = plan_.input.inner, size = reduction_.total_size;
    const int64_t tap_lanes = width.stride * lanes, row_length = plan_.input.row_length();
    gates_.assign(ceil_div(length_, lanes) * round_up(width.kernel, width.stride) * lanes * size,
                  std::byte{0xff});
    std::byte* gate = gates_.data();
    for (int64_t next = 0; next < length_; next += lanes) {
      for (int64_t tap = 0; tap < width.kernel; tap += width.stride, gate += tap_lanes * size) {
        const int64_t first = std::min(next, length_ - lanes) * width.stride + (tap - width.before) * inner;
        const bool is_single = tap + width.stride > width.kernel;
        if (first >= 0 && first + tap_lanes <= row_length && !is_single) continue;
        for (int64_t lane = 0; lane < tap_lanes; ++lane) {
          if (first + lane < 0 || first + lane >= row_length || (is_single && lane % 2 == 1)) {
            std::memset(gate + lane * size, 0, size);
          }
        }
      }
    }
  }

  void build_divisors() {
    const WindowAxis &height = plan_.axes[kHeight], &width = plan_.axes[kWidth];
    const int64_t bytes = length_ * reduction_.total_size;
    interior_ = height.interior();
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
  void (*loop_)(const Strips&, const Constants&);
  int64_t length_;  // of an output row, or of a vector if that is more
  int64_t slack_;   // the bytes that loads may reach past either end of a row
  int64_t rows_;
  Range interior_, inside_;  // output rows, and elements of one
  Tensor bands_;             // counted like rows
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
  return !repeats_input(plan.border()) && BorderTotal(plan, reduction).is_neutral() &&
         plan.input.row_bytes() <= tuning::kStripsRowBytesUpTo;
}

}  // namespace

std::unique_ptr<BoxKernel> strips_kernel(const PoolPlan& plan, const Reduction& reduction) {
  return fits(plan, reduction) ? std::make_unique<StripsKernel>(plan, reduction) : nullptr;
}

}  // namespace pyacl::cpu::pool
