// Scale of every dtype wider than a byte. A unit is a band of tiles, all across the output.
#include <optional>

#include "cpu/kernels.h"
#include "cpu/scale/real/bilinear.h"
#include "cpu/scale/real/strided_view.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace real {
namespace {

constexpr int64_t kPrefetchBytes = tuning::kPrefetchFar;

template <class Real>
class TiledScale : public Kernel {
 public:
  explicit TiledScale(const ScalePlan& plan)
      : plan_(plan), tiling_(plan, true), flatness_(plan), moves_(moves_of<Real>(plan.input.dtype)) {
    prepare_along_rows();
    if (bilinear_ && !takes_two_steps()) {
      tiling_ = Tiling<Real>(plan, false);
      prepare_along_rows();
    }
    for (size_t index = 0; index < tiling_.stages.size(); ++index)
      weighers_.push_back(line_weigher<Real>(dtype_before(index), dtype_before(index + 1)));
    units = ceil_div(plan.output.outer, tiling_.planes) * tiles(kDepth) * tiles(kHeight);
    rows_per_unit = tiling_.segments[kHeight].front().outputs.size();
    rows_per_output_ = ceil_div(plan.input.size[kHeight], plan.output.size[kHeight]);
    source_rows_ahead_ = std::max(2 * rows_per_output_, ceil_div(kPrefetchBytes, plan.input.row_bytes()));
    target_rows_ahead_ = ceil_div(kPrefetchBytes, plan.output.row_bytes());
    Tensor passed = plan.input;
    for (const ScalePass& pass : plan.passes) {
      has_pass_[pass.axis] = true;
      passed.size[pass.axis] = plan.output.size[pass.axis];
      unit_nanoseconds +=
          0.015 * sizeof(Real) * double(passed.elements()) * plan.axes[pass.axis].width / double(units);
    }
  }

  void run(const Buffers& buffers, Range range) const override {
    std::byte* const memory = scratch(tiling_.scratch_bytes);
    for (int64_t unit = range.begin; unit < range.end; ++unit) {
      const int64_t slab = unit / tiles(kHeight), plane = slab / tiles(kDepth) * tiling_.planes;
      Tile tile{};
      tile.index = {slab % tiles(kDepth), unit % tiles(kHeight), 0};
      tile.planes = std::min(tiling_.planes, plan_.output.outer - plane);
      tile.scratch = memory;
      for (int64_t channel = 0; channel < plan_.input.inner; channel += tiling_.channels) {
        tile.channels = std::min(tiling_.channels, plan_.input.inner - channel);
        tile.input = view_of(buffers.input, plane, channel);
        for (tile.index[kWidth] = 0; tile.index[kWidth] < tiles(kWidth); ++tile.index[kWidth])
          run_tile(tile, view_of(buffers.output, plane, channel));
      }
    }
  }

  int64_t table_bytes() const override {
    return tiling_.table_bytes() + (shuffler_ ? shuffler_->table_bytes() : 0) +
           (bilinear_ ? bilinear_->table_bytes() : 0);
  }

 private:
  struct Tile {
    PerAxis<int64_t> index;
    int64_t planes, channels;
    StridedView input;
    std::byte* scratch;
    Flatness flatness;
  };

  // Outputs on the axes that have been scaled, and positions among a segment's sources on the others.
  using Strip = PerAxis<Range>;

  void prepare_along_rows() {
    bilinear_.reset();
    for (const Stage& stage : tiling_.stages) {
      if (stage.axis != kWidth) continue;
      if (kind_along_rows(plan_) == StageKind::shuffle) shuffler_.emplace(plan_, tiling_);
      if (stage.kind == StageKind::transpose) transposer_.emplace(plan_, tiling_);
      if (stage.kind == StageKind::bilinear)
        bilinear_.emplace(plan_, tiling_.taps[kHeight], *shuffler_, &stage == &tiling_.stages.front());
    }
  }

  // What Bilinear needs of a table, which only building it shows.
  bool takes_two_steps() const {
    const auto is_short = [&](const Segment& columns) {
      return columns.outputs.size() * plan_.input.inner < kLanes<Real>;
    };
    return Bilinear<Real>::takes(shuffler_->table()) && !is_short(tiling_.segments[kWidth].back());
  }

  int64_t tiles(int axis) const { return int64_t(tiling_.segments[axis].size()); }
  const Segment& segment(const Tile& tile, int axis) const {
    return tiling_.segments[axis][tile.index[axis]];
  }

  // What stage `index` reads, which is also what the stage before writes.
  DType dtype_before(size_t index) const {
    return index == 0 || index == tiling_.stages.size() ? plan_.input.dtype : kDTypeOf<Real>;
  }

  StridedView view_of(View view, int64_t plane, int64_t channel) const {
    view.data += plane * view.outer_stride + channel * element_bytes_;
    return {view, plan_.input.inner * element_bytes_, element_bytes_};
  }

  // A strip's shape in scratch.
  Tensor shape_of(const Tile& tile, const Strip& strip) const {
    const PerAxis<int64_t> size{strip[kDepth].size(), strip[kHeight].size(), strip[kWidth].size()};
    return {kDTypeOf<Real>, tile.planes, size, tile.channels};
  }

  StridedView buffer_before(size_t index, const Tile& tile, const Strip& strip) const {
    const Tensor shape = shape_of(tile, strip);
    const int64_t pixel = shape.inner * sizeof(Real);
    const int64_t row = scratch_stride(shape.size[kWidth] * pixel), slice = row * shape.size[kHeight];
    return {{tile.scratch + tiling_.rooms[index].buffer_offset, slice * shape.size[kDepth], slice, row},
            pixel,
            sizeof(Real)};
  }

  // Calls `body(strip, its corner within whole)`.
  template <class Body>
  static PYACL_INLINE void for_strips(const Strip& whole, const PerAxis<int64_t>& most, Body body) {
    for (int64_t d = 0; d < whole[kDepth].size(); d += most[kDepth]) {
      for (int64_t h = 0; h < whole[kHeight].size(); h += most[kHeight]) {
        for (int64_t w = 0; w < whole[kWidth].size(); w += most[kWidth]) {
          const PerAxis<int64_t> corner{d, h, w};
          const auto part = [&](int axis) PYACL_INLINED {
            const int64_t begin = whole[axis].begin + corner[axis];
            return Range{begin, std::min(begin + most[axis], whole[axis].end)};
          };
          body(Strip{part(kDepth), part(kHeight), part(kWidth)}, corner);
        }
      }
    }
  }

  void run_tile(Tile tile, const StridedView& output) const {
    const Strip outputs{segment(tile, kDepth).outputs, segment(tile, kHeight).outputs,
                        segment(tile, kWidth).outputs};
    const size_t last_pass = tiling_.stages.size() - (tiling_.stages.back().weighs() ? 1 : 2);
    const StridedView target =
        output.at({outputs[kDepth].begin, outputs[kHeight].begin, outputs[kWidth].begin});
    tile.flatness = flatness_.quick;
    if (!flatness_.needs_retry([&] { make(last_pass, tile, outputs, target); })) return;
    tile.flatness = Flatness::compared;
    make(last_pass, tile, outputs, target);
  }

  // Runs the stages up to `index`.
  void make(size_t index, const Tile& tile, const Strip& whole, const StridedView& target) const {
    if (index == 0) return read_input(tile, whole, target);
    const PerAxis<int64_t>& most = tiling_.rooms[index].strip;
    for_strips(whole, most, [&](const Strip& strip, const PerAxis<int64_t>& corner) PYACL_INLINED {
      Strip sources = strip;
      for (int axis : {kDepth, kHeight, kWidth})
        if (tiling_.stages[index].scales(axis)) sources[axis] = {0, segment(tile, axis).sources};
      const StridedView source = buffer_before(index, tile, sources);
      make(index - 1, tile, sources, source);
      run_stage_and_write(index, tile, strip, source, target.at(corner));
    });
  }

  // The first stage runs once for each block of the input that the runs of the other axes make.
  void read_input(const Tile& tile, const Strip& whole, const StridedView& target) const {
    Strip strip = whole;
    PerAxis<int64_t> from{}, to{};
    const auto for_runs = [&](int axis, const auto& body) PYACL_INLINED {
      const bool is_scaled = tiling_.stages.front().scales(axis);
      const std::vector<Run>& runs = segment(tile, axis).runs;
      // An axis without a pass counts in outputs.
      const int64_t origin = has_pass_[axis] ? 0 : segment(tile, axis).outputs.begin;
      for (size_t i = 0; i < (is_scaled ? 1 : runs.size()); ++i) {
        if (!is_scaled) {
          const int64_t position = origin + runs[i].position;
          strip[axis] = {std::max(position, whole[axis].begin),
                         std::min(position + runs[i].size, whole[axis].end)};
          if (strip[axis].size() <= 0) continue;
          from[axis] = runs[i].begin + strip[axis].begin - position;
          to[axis] = strip[axis].begin - whole[axis].begin;
        }
        body();
      }
    };
    for_runs(kDepth, [&] {
      for_runs(kHeight, [&] {
        for_runs(kWidth, [&] { run_stage_and_write(0, tile, strip, tile.input.at(from), target.at(to)); });
      });
    });
  }

  // A last stage that only converts follows close behind the one before, while its source is in the cache.
  PYACL_NOINLINE void run_stage_and_write(size_t index, const Tile& tile, const Strip& whole,
                                          const StridedView& source, const StridedView& target) const {
    if (index + 2 != tiling_.stages.size() || tiling_.stages.back().weighs())
      return run_stage(index, tile, whole, source, target);
    const PerAxis<int64_t>& most = tiling_.rooms.back().strip;
    for_strips(whole, most, [&](const Strip& strip, PerAxis<int64_t> corner) PYACL_INLINED {
      const StridedView buffer = buffer_before(index + 1, tile, strip), output = target.at(corner);
      corner[tiling_.stages[index].axis] = 0;
      run_stage(index, tile, strip, source.at(corner), buffer);
      run_stage(index + 1, tile, strip, buffer, output);
    });
  }

  PYACL_NOINLINE void run_stage(size_t index, const Tile& tile, const Strip& strip, const StridedView& source,
                                const StridedView& target) const {
    const Stage stage = tiling_.stages[index];
    const Tensor shape = shape_of(tile, strip);
    const bool is_first = index == 0, is_last = index + 1 == tiling_.stages.size();
    switch (stage.kind) {
      case StageKind::shuffle:
        return shuffler_->run(tile.index[kWidth], source, target, shape, tile.flatness);
      case StageKind::bilinear:
        return bilinear_->run(strip[kHeight], tile.index[kWidth], source, target, shape, tile.flatness);
      case StageKind::transpose:
        return transposer_->run(segment(tile, kWidth), source, target, shape, tile.flatness, tile.scratch);
      default: break;
    }
    const JoinedAxes loops(source, target, shape, stage.axis);
    if (stage.weighs()) poll_interrupt(shape.elements() * plan_.axes[stage.axis].width / kLanes<Real>);
    LineArray from{nullptr, 0, loops.innermost().source_step}, to{nullptr, 0, loops.innermost().target_step};
    if (stage.weighs()) {
      from.stride = source.stride(stage.axis);
      to.stride = target.stride(stage.axis);
    }
    if (is_first) {
      from.ahead = source_rows_ahead_ * source.row_stride;
      from.fresh = stage.axis == kHeight ? rows_per_output_ : kMaxExtent;
    }
    if (is_last) to.ahead = target_rows_ahead_ * target.row_stride;
    const int64_t repeats = loops.innermost().count;
    loops.for_outer([&](int64_t source_offset, int64_t target_offset) PYACL_INLINED {
      from.data = source.data + source_offset;
      to.data = target.data + target_offset;
      if (stage.weighs())
        return weighers_[index](tiling_.taps[stage.axis], strip[stage.axis], from, to, repeats, loops.length,
                                tile.flatness);
      (is_first ? moves_.copy_in : moves_.copy_out)(from, to, repeats, loops.length, plan_.requant);
    });
  }

  const ScalePlan& plan_;
  const int64_t element_bytes_ = size_of(plan_.input.dtype);
  Tiling<Real> tiling_;
  const FlatnessRule flatness_;
  const Moves moves_;
  PerAxis<bool> has_pass_{};
  std::vector<WeighLines<Real>> weighers_;
  std::optional<RowShuffler<Real>> shuffler_;
  std::optional<Transposer<Real>> transposer_;
  std::optional<Bilinear<Real>> bilinear_;
  int64_t rows_per_output_, source_rows_ahead_, target_rows_ahead_;
};

}  // namespace
}  // namespace real

KernelPtr real_scale(const ScalePlan& plan) {
  if (plan.arithmetic != Arithmetic::real || !real::can_tile(plan)) return nullptr;
  assert(!plan.nodata && plan.input.dtype == plan.output.dtype && !plan.passes.empty());
  if (real::real_bytes(plan) == 8) return std::make_unique<real::TiledScale<double>>(plan);
  return std::make_unique<real::TiledScale<float>>(plan);
}

}  // namespace pyacl::cpu::PYACL_TARGET
