// Scale of float32, float64 and the 16-bit dtypes. A unit is a band of tiles, all across the output.
#include <cmath>
#include <optional>

#include "cpu/targets.h"
#include "cpu/vector/scale_real/bilinear.h"
#include "cpu/vector/scale_real/wide_bilinear.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace real {
namespace {

constexpr int64_t kPrefetchBytes = 2048;

template <class Real>
class TiledScale : public Kernel {
 public:
  explicit TiledScale(const ScalePlan& plan) : plan_(plan), tiling_(plan, true) {
    prepare_along_rows();
    if (bilinear_ && !takes_two_steps()) {
      tiling_ = Tiling<Real>(plan, false);
      prepare_along_rows();
    }
    const DType dtype = plan.input.dtype, real = kDTypeOf<Real>;
    for (const Stage& stage : tiling_.stages) {
      weighers_.push_back(line_weigher<Real>(&stage == &tiling_.stages.front() ? dtype : real,
                                             &stage == &tiling_.stages.back() ? dtype : real));
    }
    units = ceil_div(plan.output.outer, tiling_.planes) * tiles(kDepth) * tiles(kHeight);
    rows_per_unit = tiling_.segments[kHeight].front().outputs.size();
    rows_per_output_ = ceil_div(plan.input.size[kHeight], plan.output.size[kHeight]);
    source_rows_ahead_ = std::max(rows_per_output_, ceil_div(kPrefetchBytes, plan.input.row_bytes()));
    target_rows_ahead_ = ceil_div(kPrefetchBytes, plan.output.row_bytes());
    Tensor passed = plan.input;
    for (const ScalePass& pass : plan.passes) {
      passed.size[pass.axis] = plan.output.size[pass.axis];
      unit_nanoseconds +=
          0.015 * sizeof(Real) * double(passed.elements()) * plan.axes[pass.axis].width / double(units);
    }
  }

  void run(const Buffers& buffers, Range range) const override {
    std::byte* const memory = scratch(tiling_.scratch_bytes);
    for (int64_t unit = range.begin; unit < range.end; ++unit) {
      const int64_t slab = unit / tiles(kHeight), plane = slab / tiles(kDepth) * tiling_.planes;
      Tile tile{{plane, std::min(plane + tiling_.planes, plan_.output.outer)},
                {slab % tiles(kDepth), unit % tiles(kHeight), 0}};
      for (; tile.index[kWidth] < tiles(kWidth); ++tile.index[kWidth]) run_tile(buffers, tile, memory);
    }
  }

  int64_t table_bytes() const override {
    return tiling_.table_bytes() + (shuffler_ ? shuffler_->table_bytes() : 0) +
           (bilinear_ ? bilinear_->table_bytes() : 0);
  }

 private:
  struct Tile {
    Range planes;
    PerAxis<int64_t> index;
  };

  void prepare_along_rows() {
    bilinear_.reset();
    for (const Stage& stage : tiling_.stages) {
      if (stage.axis != kWidth) continue;
      if (kind_along_rows(plan_) == StageKind::shuffle) shuffler_.emplace(plan_, tiling_);
      if (stage.kind == StageKind::bilinear) bilinear_.emplace(plan_, tiling_.taps[kHeight], *shuffler_);
    }
  }

  // What Bilinear needs of a table, which only building it shows.
  bool takes_two_steps() const {
    const auto is_short = [&](const Segment& columns) {
      return columns.outputs.size() * plan_.input.inner < kLanes<Real>;
    };
    return shuffler_->table().loads() * shuffler_->table().reuse() == 2 &&
           !is_short(tiling_.segments[kWidth].back());
  }

  int64_t tiles(int axis) const { return int64_t(tiling_.segments[axis].size()); }
  const Segment& segment(const Tile& tile, int axis) const {
    return tiling_.segments[axis][tile.index[axis]];
  }

  static View moved(View view, int64_t plane, const PerAxis<int64_t>& at, int64_t pixel_bytes) {
    view.data = view.row<std::byte>(plane, at[kDepth], at[kHeight]) + at[kWidth] * pixel_bytes;
    return view;
  }

  int64_t stored_pixel_bytes() const { return plan_.input.inner * size_of(plan_.input.dtype); }

  // Of what stage `index` reads, which is also what the stage before writes.
  int64_t pixel_bytes(size_t index) const {
    return index == 0 || index == tiling_.stages.size() ? stored_pixel_bytes()
                                                        : plan_.input.inner * int64_t(sizeof(Real));
  }

  void run_tile(const Buffers& buffers, const Tile& tile, std::byte* memory) const {
    Tensor shape{plan_.input.dtype, tile.planes.size(), {}, plan_.input.inner};
    PerAxis<int64_t> corner;
    for (int axis : {kDepth, kHeight, kWidth}) {
      shape.size[axis] = segment(tile, axis).sources;
      corner[axis] = segment(tile, axis).outputs.begin;
    }
    View source = moved(buffers.input, tile.planes.begin, {}, 0);
    for (size_t index = 0; index < tiling_.stages.size(); ++index) {
      for (int axis : {kDepth, kHeight, kWidth})
        if (tiling_.stages[index].scales(axis)) shape.size[axis] = segment(tile, axis).outputs.size();
      const int64_t row = scratch_stride(shape.row_length() * sizeof(Real)),
                    slice = row * shape.size[kHeight];
      const View target =
          index + 1 < tiling_.stages.size()
              ? View{memory + tiling_.buffer_offsets[index % 2], slice * shape.size[kDepth], slice, row}
              : moved(buffers.output, tile.planes.begin, corner, stored_pixel_bytes());
      if (index == 0) {
        run_first_stage(tile, source, target, shape);
      } else {
        run_stage(index, tile, source, target, shape, memory);
      }
      source = target;
    }
  }

  // Once for each box of the input that the runs of the other axes make.
  void run_first_stage(const Tile& tile, const View& input, const View& target, Tensor shape) const {
    const auto for_runs = [&](int axis, const auto& body) PYACL_INLINED {
      const std::vector<Run>& runs = segment(tile, axis).runs;
      const Run whole{0, shape.size[axis], 0}, *first = runs.empty() ? &whole : runs.data();
      for (size_t i = 0; i < std::max<size_t>(runs.size(), 1); ++i) body(first[i]);
    };
    for_runs(kDepth, [&](Run d) {
      for_runs(kHeight, [&](Run h) {
        for_runs(kWidth, [&](Run w) {
          shape.size = {d.size, h.size, w.size};
          run_stage(0, tile, moved(input, 0, {d.begin, h.begin, w.begin}, pixel_bytes(0)),
                    moved(target, 0, {d.position, h.position, w.position}, pixel_bytes(1)), shape, nullptr);
        });
      });
    });
  }

  // `shape` is that of the target.
  PYACL_NOINLINE void run_stage(size_t index, const Tile& tile, const View& source, const View& target,
                                const Tensor& shape, std::byte* transposed) const {
    const Stage stage = tiling_.stages[index];
    if (stage.kind == StageKind::shuffle) return shuffler_->run(tile.index[kWidth], source, target, shape);
    if (stage.kind == StageKind::bilinear)
      return bilinear_->run(segment(tile, kHeight).outputs, tile.index[kWidth], source, target, shape);
    if (stage.kind == StageKind::transpose)
      return Transposer<Real>::run(tiling_.taps[kWidth], segment(tile, kWidth), source, target, shape,
                                   transposed);

    const WeighLines<Real> weigh = weighers_[index];
    const bool copies = stage.kind == StageKind::copy;
    const SparseTaps<Real>& taps = copies ? identity_ : tiling_.taps[stage.axis];
    const Range outputs = copies ? Range{0, 1} : segment(tile, stage.axis).outputs;
    const auto lines = [&](const View& view, int64_t pixel) -> Lines {
      if (stage.axis == kHeight) return {view.data, view.row_stride, view.outer_stride};
      return {view.data, stage.axis == kDepth ? view.depth_stride : pixel, view.row_stride};
    };
    Lines from = lines(source, pixel_bytes(index)), to = lines(target, pixel_bytes(index + 1));
    if (index == 0) {
      from.ahead = source_rows_ahead_ * source.row_stride;
      from.fresh = stage.axis == kHeight ? rows_per_output_ : kMaxExtent;
    }
    if (index + 1 == tiling_.stages.size()) to.ahead = target_rows_ahead_ * target.row_stride;
    // Along the height the repeats are planes, and otherwise rows.
    const int64_t repeats = stage.axis == kHeight ? shape.outer : shape.size[kHeight];
    const int64_t length = stage.axis == kWidth ? shape.inner : shape.row_length();
    for (int64_t plane = 0; plane < (stage.axis == kHeight ? 1 : shape.outer); ++plane)
      for (int64_t depth = 0; depth < (stage.axis == kDepth ? 1 : shape.size[kDepth]); ++depth)
        weigh(taps, outputs, from.at(source, plane, depth), to.at(target, plane, depth), repeats, length);
  }

  const ScalePlan& plan_;
  Tiling<Real> tiling_;
  const SparseTaps<Real> identity_{{0, 1}, {0}, {1}, {-Real(0)}};
  std::vector<WeighLines<Real>> weighers_;
  std::optional<RowShuffler<Real>> shuffler_;
  std::optional<Bilinear<Real>> bilinear_;
  int64_t rows_per_output_, source_rows_ahead_, target_rows_ahead_;
};

// The largest sum of |weight| of an output.
double gain(const AxisTaps& taps) {
  double most = 0;
  for (int64_t i = 0; i < taps.outputs; ++i) {
    double sum = 0;
    for (int64_t k = 0; k < taps.count[i]; ++k) sum += std::fabs(taps.weights[i * taps.width + k]);
    most = std::max(most, sum);
  }
  return most;
}

// Beyond these limits rounding could break the promised accuracy, so the scalar kernel takes over.
bool is_accurate(const ScalePlan& plan) {
  constexpr int kMaxTaps = 4096, kMaxGain = 8;
  double total_gain = 1;
  for (const ScalePass& pass : plan.passes) {
    if (plan.axes[pass.axis].width > kMaxTaps) return false;
    total_gain *= gain(plan.axes[pass.axis]);
  }
  return total_gain <= kMaxGain && !plan.requant.changes_values();
}

bool accepts(const ScalePlan& plan) {
  const DType dtype = plan.input.dtype;
  return plan.arithmetic == Arithmetic::real && (is_float(dtype) || size_of(dtype) == 2) &&
         is_accurate(plan) && can_tile(plan);
}

std::unique_ptr<Kernel> configure(const ScalePlan& plan) {
  if (plan.input.dtype == DType::f64) return std::make_unique<TiledScale<double>>(plan);
  return std::make_unique<TiledScale<float>>(plan);
}

template <StageKind Kind>
bool accepts_along_rows(const ScalePlan& plan) {
  return plan.arithmetic == Arithmetic::real && kind_along_rows(plan) == Kind && accepts(plan);
}

}  // namespace
}  // namespace real

KernelTable<ScalePlan> real_scale_kernels() {
  using namespace real;
  return {{"scale_real_bilinear_channels",
           [](const ScalePlan& plan) { return suits_wide_bilinear(plan) && accepts(plan); },
           configure_wide_bilinear},
          {"scale_real_channels", accepts_along_rows<StageKind::lines>, configure},
          {"scale_real_shuffle", accepts_along_rows<StageKind::shuffle>, configure},
          {"scale_real_transpose", accepts_along_rows<StageKind::transpose>, configure}};
}

}  // namespace pyacl::cpu::PYACL_TARGET
