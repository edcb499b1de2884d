// Narrow planes leave most of a vector empty, so several at a time become the channels of one image:
//
//   a0 a1 a2 | b0 b1 b2 | c0 c1 c2  <->  a0 b0 c0 | a1 b1 c1 | a2 b2 c2
#include "cpu/common/lines.h"
#include "cpu/pool/reductions/reductions.h"
#include "cpu/pool/selection/index_keys.h"
#include "cpu/pool/selection/load_tap.h"
#include "cpu/scale/real/stages.h"
#include "cpu/select.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

// One of a plan's arrays, as a group of its planes is held in scratch.
class PlaneGroup {
 public:
  PlaneGroup(Tensor plane, int64_t planes, ScratchLayout& layout) : plane_(plane), planes_(planes) {
    plane_.outer = 1;
    pitch_ = std::max<int64_t>(plane_.bytes(), kGroupBytes);
    offset_ = layout.add(bytes());
  }

  int64_t bytes() const { return planes_ * pitch_; }

  View as_channels(const HeldScratch& memory) const {
    Tensor together = plane_;
    together.inner *= planes_;
    return View::dense(memory.at(offset_), together);
  }

  void read(const View& array, Range planes, const HeldScratch& memory) const {
    View source = from(array, planes.begin);
    const std::byte* const upcoming = moved_by(source.data, planes_ * array.outer_stride);
    if (needs_packing(array, planes)) {
      const View dense = packed();
      if (planes.size() < planes_) std::memset(dense.data, 0, bytes());
      copy_planes(planes.size(), std::exchange(source, dense), dense);
    }
    transpose_(size_, source.data, memory.at(offset_), {planes_, source.outer_stride, planes_ * size_},
               pitch_ / size_, upcoming);
  }

  // The group's first `skipped` planes are another's to write.
  void write(const View& array, Range planes, int64_t skipped, const HeldScratch& memory) const {
    const View wanted = from(array, planes.begin), target = needs_packing(array, planes) ? packed() : wanted;
    transpose_(size_, memory.at(offset_), target.data, {pitch_ / size_, planes_ * size_, target.outer_stride},
               planes_, moved_by(wanted.data, planes_ * array.outer_stride));
    if (target.data != wanted.data) copy_planes(planes.size(), from(target, skipped), wanted);
  }

 private:
  static View from(View view, int64_t plane) {
    view.data += plane * view.outer_stride;
    return view;
  }

  bool needs_packing(const View& array, Range planes) const {
    return !array.is_dense(plane_) || plane_.bytes() < pitch_ || planes.size() < planes_;
  }

  // Scratch for the planes, as the transposer needs them.
  View packed() const {
    View view = View::dense(scratch(bytes()), plane_);
    view.outer_stride = pitch_;
    return view;
  }

  void copy_planes(int64_t count, const View& source, const View& target) const {
    const Lines planes{count, source.outer_stride, target.outer_stride};
    if (source.is_dense(plane_) && target.is_dense(plane_))
      return copy_lines(source.data, target.data, plane_.bytes(), planes);
    for (RowCursor row(plane_, 0); row.outer == 0; row.advance(plane_))
      copy_lines(row.in<std::byte>(source), row.in<std::byte>(target), plane_.row_bytes(), planes);
  }

  Tensor plane_;
  int size_ = size_of(plane_.dtype);
  int64_t planes_, pitch_, offset_;
  decltype(ByteLoops::transpose) transpose_ = byte_loops().transpose;
};

template <class PlanType>
PlanType with_planes(PlanType plan, int64_t planes) {
  plan.carry(1, plan.input.inner * planes);
  return plan;
}

// A unit is a group of planes.
template <class PlanType>
class PlanesAsChannels : public Kernel {
 public:
  PlanesAsChannels(const PlanType& plan, int64_t planes)
      : outer_(plan.input.outer),
        planes_(planes),
        group_(with_planes(plan, planes)),
        input_(plan.input, planes, layout_),
        output_(plan.output, planes, layout_) {
    if (plan.index_use == IndexUse::written) indices_.emplace(plan.indices(), planes, layout_);
    units = ceil_div(outer_, planes);
    unit_nanoseconds = group_.nanoseconds() + 0.05 * double(layout_.bytes);
    name = group_.kernel->name;
  }

  int64_t table_bytes() const override { return group_.table_bytes(); }

  void run(const Buffers& buffers, Range range) const override {
    const HeldScratch memory(layout_.bytes);
    const Buffers held{input_.as_channels(memory), output_.as_channels(memory),
                       indices_ ? indices_->as_channels(memory) : View{}};
    for (int64_t unit = range.begin; unit < range.end; ++unit) {
      // The last group starts early enough to be full, and writes only its own planes.
      const Range own = nth_chunk(unit, planes_, outer_),
                  read{std::max<int64_t>(own.end - planes_, 0), own.end};
      input_.read(buffers.input, read, memory);
      group_.kernel->run(held, {0, group_.kernel->units});
      output_.write(buffers.output, own, own.begin - read.begin, memory);
      if (indices_) indices_->write(buffers.indices, own, own.begin - read.begin, memory);
    }
  }

 private:
  int64_t outer_, planes_;
  Wrapped<PlanType> group_;
  ScratchLayout layout_;
  PlaneGroup input_, output_;
  std::optional<PlaneGroup> indices_;
};

// For kernels whose vectors hold `lanes` elements. It declines planes that are too few, or too large.
template <class PlanType>
KernelPtr planes_as_channels(const PlanType& plan, int64_t lanes,
                             int64_t most_bytes = tuning::kMostPlaneGroupBytes) {
  const int64_t outer = plan.input.outer,
                indices = plan.index_use == IndexUse::none ? 0 : plan.indices().bytes();
  const int64_t plane_bytes = (plan.input.bytes() + plan.output.bytes() + indices) / outer + kGroupBytes;
  const int smallest =
      std::min({size_of(plan.input.dtype), size_of(plan.output.dtype), size_of(plan.index_dtype)});
  const int64_t step = std::max<int64_t>(lanes, kGroupBytes / smallest);
  if (plan.input.inner >= lanes || 2 * outer <= step || step * plane_bytes > most_bytes) return nullptr;
  const int64_t most = std::max(std::min(tuning::kPlaneGroupBytes / plane_bytes, outer), step) / step * step;
  return std::make_unique<PlanesAsChannels<PlanType>>(plan,
                                                      round_up(ceil_div(outer, ceil_div(outer, most)), step));
}

}  // namespace

KernelPtr pool_planes_as_channels(const PoolPlan& plan) {
  const WindowAxis& width = plan.axes[kWidth];
  const int64_t inner = plan.input.inner;
  if (plan.input.outer == 1) return nullptr;
  if (plan.with_indices() || plan.statistic == Statistic::majority) {
    if (plan.with_indices() ? has_long_windows(plan) : !takes_small_majority(plan)) return nullptr;
    const int lanes = plan.with_indices() ? index_lanes(plan) : kVectorBytes / size_of(plan.input.dtype);
    // Edges and strides past 2 are read lane by lane, which costs more than transposing.
    const bool reads_vectors = width.stride == 1 || (width.stride == 2 && inner == 1);
    const int64_t interior = width.interior().size(), enough = interior == width.outputs ? lanes : 8 * lanes;
    return reads_vectors && interior * inner >= enough ? nullptr : planes_as_channels(plan, lanes);
  }
  if (plan.statistic == Statistic::median || plan.statistic == Statistic::spread) {
    const bool is_spread = plan.statistic == Statistic::spread;
    const int64_t lanes = kVectorBytes / (!is_spread                 ? size_of(plan.input.dtype)
                                          : plan.spreads_in_double() ? 8
                                                                     : 4);
    const bool is_narrow = is_spread
                               ? plan.input.row_length() < (plan.axes[kWidth].outputs > 1 ? 7 : 2) * lanes
                               : 2 * plan.output.row_length() <= lanes && plan.window_taps() <= 256;
    return is_narrow ? planes_as_channels(plan, lanes) : nullptr;
  }
  const std::optional<pool::Reduction> reduction = reduction_for(plan, Care::quick);
  if (!reduction) return nullptr;
  const int lanes = reduction->lanes;
  // Wider rows gain less than the transpositions cost.
  const int64_t narrow = inner == 1 ? std::max(tuning::kNarrowRowVectors * lanes,
                                               tuning::kNarrowRowBytes / reduction->input_size)
                                    : 2 * lanes;
  // Uneven bins take a vector for each output pixel, which is a waste if they are many.
  const bool has_many_bins = width.is_adaptive() && 8 * plan.output.elements() > plan.input.elements();
  return plan.input.row_length() < narrow || has_many_bins
             ? planes_as_channels(plan, lanes, tuning::kMostReducedGroupBytes)
             : nullptr;
}

KernelPtr scale_planes_as_channels(const ScalePlan& plan) {
  const int64_t outer = plan.input.outer, row = plan.input.row_length(), result = plan.output.row_length();
  if (outer == 1) return nullptr;
  if (plan.nodata)
    return std::min(row, 2 * result) <= tuning::kNarrowNodataRow && row <= 2 * tuning::kNarrowNodataRow
               ? planes_as_channels(plan, kLanes<float>)
               : nullptr;
  const int64_t lanes = plan.arithmetic == Arithmetic::fixed ? kVectorBytes : real::lanes(plan);
  // A group that is part empty costs as much as a full one.
  const double waste = double(round_up(outer, lanes)) / double(outer);
  if (plan.arithmetic == Arithmetic::real) {
    const bool is_narrow = std::max(row, result) <= (plan.axes[kWidth].width > 2 ? tuning::kNarrowFilteredRow
                                                                                 : tuning::kNarrowLinearRow);
    return is_narrow && 3 * waste <= 4 ? planes_as_channels(plan, lanes) : nullptr;
  }
  // Beyond its sums, a row of bytes costs as much as transposing some bytes. A steep shrink skips most rows.
  const auto read = [](const AxisTaps& taps) { return std::min(taps.size, taps.outputs * taps.width); };
  const int64_t rows = outer * read(plan.axes[kDepth]) * read(plan.axes[kHeight]) + plan.output.rows();
  const double moved = double(plan.input.bytes() + plan.output.bytes()) * waste * waste;
  return moved <= double((2 * kVectorBytes + 64) * rows) ? planes_as_channels(plan, lanes) : nullptr;
}

}  // namespace pyacl::cpu::PYACL_TARGET
