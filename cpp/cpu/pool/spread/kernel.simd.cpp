// Variances and standard deviations over any window, a tile at a time.
#include "cpu/kernels.h"
#include "cpu/pool/spread/tile.h"

namespace pyacl::cpu::PYACL_TARGET::spread {
namespace {

// Tiles are a few windows long on each axis, and wide enough to stream, while their moments fit the cache.
Tensor tile_sizes(const PoolPlan& plan, int64_t lanes) {
  const WindowAxis &depth = plan.axes[kDepth], &height = plan.axes[kHeight], &width = plan.axes[kWidth];
  const auto outputs_over = [](const WindowAxis& axis, int64_t positions) {
    const int64_t step = axis.is_adaptive() ? axis.kernel : axis.stride;
    return pool::even_share(axis.outputs,
                            std::max(positions, 4 * (axis.span() - step)) / step - (axis.span() - 1) / step);
  };
  const bool is_wide = plan.input.inner >= lanes,
             is_flat = pool::is_untouched(height) && pool::is_untouched(depth);
  Tensor tile{plan.output.dtype, 1, {outputs_over(depth, 1), outputs_over(height, 32), 1}, plan.input.inner};
  if (is_wide) tile.inner = std::min(round_up(pool::even_share(tile.inner, 16 * lanes), lanes), tile.inner);
  const auto rows = [&] {
    return std::min(pool::positions_under(depth, tile.size[kDepth]), depth.size) *
           std::min(pool::positions_under(height, tile.size[kHeight]), height.size);
  };
  const bool is_whole_plane = tile.size[kDepth] == depth.outputs && tile.size[kHeight] == height.outputs;
  if (is_whole_plane && !is_wide) tile.outer = pool::even_share(plan.output.outer, 32 / rows());

  const int64_t moment_bytes = 3 * kVectorBytes / lanes, all_rows = tile.outer * rows();
  const int64_t pieces = is_flat && !is_wide && 2 * all_rows <= lanes ? lanes : 1;
  const int64_t step = width.is_adaptive() ? width.kernel : width.stride;
  const int64_t fitting =
      2 * tuning::kL2Bytes / (moment_bytes * std::max(all_rows, is_wide ? 1 : lanes) * tile.inner);
  const int64_t shortest =
      is_wide ? 1 : ceil_div(128, step * tile.inner);  // under which a row costs more than its taps
  const int64_t columns = std::max({std::min(fitting, 2048 / (step * (is_wide ? 1 : tile.inner))),
                                    3 * (width.span() - step) / step, shortest});
  tile.size[kWidth] = pool::even_share(width.outputs, pieces * columns);

  const auto bytes = [&] {
    return double(tile.outer * rows()) * double(tile.size[kWidth] * tile.inner * moment_bytes);
  };
  while (is_wide && tile.inner > lanes && bytes() > 2 * tuning::kL2Bytes)
    tile.inner = round_up(tile.inner / 2, lanes);
  for (const int axis : {kDepth, kWidth, kHeight}) {
    while (bytes() > kScratchBudget &&
           tile.size[axis] * plan.axes[axis].stride > plan.axes[axis].span() * pieces && tile.size[axis] > 1)
      tile.size[axis] = ceil_div(tile.size[axis], 2);
  }
  return tile;
}

// Where one window covers each plane of few channels, the plan that takes the plane as a single row.
PoolPlan with_joined_rows(PoolPlan plan) {
  const auto is_covered = [](const WindowAxis& axis) {
    return axis.outputs == 1 && axis.inside(0).count == axis.size && axis.divisor(0) == axis.size;
  };
  const int64_t pixels = plan.input.rows() / plan.input.outer * plan.input.size[kWidth];
  if (!std::all_of(plan.axes.begin(), plan.axes.end(), is_covered) || plan.input.inner >= kLanes<double> ||
      pixels > kMaxExtent)
    return plan;
  plan.input.size = {1, 1, pixels};
  plan.axes = {};
  WindowAxis& row = plan.axes[kWidth];
  row.size = row.kernel = row.stride = pixels;
  return plan;
}

// Long runs are summed in short pieces, which are merged in double, so their length needs no wider lanes.
bool needs_double(PoolPlan plan) {
  if (plan.input.inner < kLanes<double> && has_long_runs(plan)) plan.axes[kWidth].kernel = 1;
  return plan.spreads_in_double();
}

// A unit is a tile.
template <class Real, bool Holes>
class SpreadKernel : public Kernel {
 public:
  explicit SpreadKernel(const PoolPlan& plan)
      : plan_(plan), joined_(with_joined_rows(plan)), grid_(plan.output, tile_sizes(joined_, kLanes<Real>)) {
    units = grid_.units();
    unit_nanoseconds =
        0.05 * sizeof(Real) * double(plan.input.elements() + plan.output.elements()) / double(units);
  }

  void run(const Buffers& buffers, Range range) const override {
    Tensor plane = plan_.input;
    plane.outer = 1;
    const bool suits_grid = joined_.input.size == plan_.input.size || buffers.input.is_dense(plane);
    Tile<Real, Holes> tile(suits_grid ? joined_ : plan_, buffers);
    for (int64_t unit = range.begin; unit < range.end; ++unit) {
      pool::Box box = grid_.at(unit);
      for_each_chunk(Range(box.planes), suits_grid ? box.planes.size() : 1,
                     [&](Range planes) { box.planes = planes, tile.write(box); });
    }
  }

 private:
  const PoolPlan& plan_;
  const PoolPlan joined_;
  pool::BoxGrid grid_;
};

template <class Real>
KernelPtr kernel_in(const PoolPlan& plan) {
  if (plan.nodata) return std::make_unique<SpreadKernel<Real, true>>(plan);
  return std::make_unique<SpreadKernel<Real, false>>(plan);
}

}  // namespace
}  // namespace pyacl::cpu::PYACL_TARGET::spread

pyacl::cpu::KernelPtr pyacl::cpu::PYACL_TARGET::pooled_spread(const PoolPlan& plan) {
  if (plan.statistic != Statistic::spread || pool::is_mostly_empty(plan)) return nullptr;
  // Results pass through float64, which a few 64-bit markers would not survive.
  if (plan.nodata && !plan.nodata->survives_float64()) return nullptr;
  using namespace spread;
  return needs_double(plan) || needs_double(with_joined_rows(plan)) ? kernel_in<double>(plan)
                                                                    : kernel_in<float>(plan);
}
