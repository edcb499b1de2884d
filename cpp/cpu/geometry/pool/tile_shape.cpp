#include "cpu/geometry/pool/tile_shape.h"

#include "cpu/geometry/pool/axis_pass.h"

namespace pyacl::cpu::pool {
namespace {

constexpr double kNearestCache = 24 << 10, kSecondCache = 256 << 10;
constexpr double kNanosecondsPerStep = 0.2;
constexpr double kTileNanoseconds = 40e3;  // longer ones leave threads idle
constexpr int64_t kEnoughUnits = 64, kPartialBytes = 1 << 20;

struct Estimate {
  double tiles;
  double steps;  // loads and stores of a piece of a tile
  double bytes, reused_input;
};

// The lines that reduce_axis loads and stores.
double line_steps(const WindowAxis& axis, const AxisCut& cut) {
  const int64_t taps = std::min(cut.piece, axis.most_reads()), sharing = sharing_windows(axis, taps);
  if (sharing == 1) return double(cut.outputs) * double(taps + 2);
  return double(ceil_div(cut.outputs, sharing)) * double(taps) +
         double(cut.outputs) * double(axis.stride + 5);
}

Estimate estimate(const PoolPlan& plan, const Reduction& r, const TileShape& shape) {
  const auto& [depth, height, width] = plan.axes;
  const auto& [slices, rows, columns] = shape.axes;
  const int64_t inner = plan.input.inner * r.lanes_per_element;
  const auto positions = double(columns.positions(width)), held = std::min(positions, double(width.size));
  const double pixel = double(shape.channels) / r.lanes, row = std::max(held * pixel, 1.0);  // in vectors

  // Short runs of input waste cache lines, and the prefetcher's run-up.
  const bool splits_pixels = shape.channels < inner;
  const double run = (splits_pixels ? pixel : row) * r.lanes * r.input_size;
  const double reading = 1 + (splits_pixels || held < double(width.size) ? 96 / run : 0);
  const double held_rows = shape.pools_depth ? double(std::min(rows.positions(height), height.size)) : 0;
  const double down = shape.pools_depth ? reading * held_rows * line_steps(depth, slices) +
                                              double(slices.outputs) * line_steps(height, rows)
                                        : reading * line_steps(height, rows);

  const double levels = std::min(std::floor(std::log2(double(columns.piece)) / 2), 4.0);
  const bool slides = !width.is_adaptive() && columns.outputs > 1 && columns.piece > 4 * width.stride;
  const double along =
      positions * pixel * (slides ? 2 + 6 * levels : 2) + double(columns.outputs) * pixel * 10 + 20;
  const double output_rows = double(slices.outputs) * double(rows.outputs);
  const double results = double(columns.outputs) * pixel * (shape.pieces() > 1 ? 2 * output_rows + 6 : 6);

  Estimate estimate{double(plan.input.outer) * double(ceil_div(inner, shape.channels)),
                    down * row + output_rows * along + 1000,
                    ((double(slices.outputs) * held_rows + output_rows) * (row + 1) +
                     (levels + 1) * positions * pixel + results) *
                        r.vector_bytes(),
                    0};
  for (int axis = 0; axis < 3; ++axis)
    estimate.tiles *= double(ceil_div(plan.axes[axis].outputs, shape.axes[axis].outputs));
  if (!shape.pools_depth && !height.is_adaptive() && rows.piece > height.stride)
    estimate.reused_input = double(std::min<int64_t>(rows.piece, 8)) * row * r.lanes * r.input_size;
  return estimate;
}

double score(const Estimate& estimate, const TileShape& shape, int64_t budget) {
  const auto doublings = [](double value, double limit) {
    return value > limit ? std::log2(value / limit) : 0;
  };
  const double steps = estimate.steps * double(shape.pieces()), hot = estimate.bytes + estimate.reused_input;
  const double excess = std::max(estimate.bytes / double(budget), 1.0);
  return estimate.tiles * steps * excess * excess *
         (1 + 0.06 * doublings(hot, kNearestCache) + 0.12 * doublings(hot, kSecondCache) +
          0.01 * doublings(steps * kNanosecondsPerStep, kTileNanoseconds));
}

// About two thirds of `size`, such that it cuts `whole` evenly, or else a multiple of `unit`.
int64_t smaller(int64_t size, int64_t whole, int64_t unit = 1) {
  const int64_t even = ceil_div(whole, ceil_div(whole, std::max<int64_t>(2 * size / 3, 1)));
  if (size <= unit) return even;
  return round_up(even, unit) < size ? round_up(even, unit) : (size - 1) / unit * unit;
}

// Calls `body` with each shape that is smaller in one way.
template <class Body>
void for_each_smaller(const PoolPlan& plan, const Reduction& r, const TileShape& shape, const Body& body) {
  for (int index = 0; index < 3; ++index) {
    const WindowAxis& axis = plan.axes[index];
    const AxisCut& cut = shape.axes[index];
    if (TileShape next = shape; cut.outputs > 1) {
      next.axes[index].outputs =
          smaller(cut.outputs, axis.outputs, index == kWidth ? 1 : sharing_windows(axis, cut.piece));
      body(next);
    }
    // The first axis reads the input where it lies, so its windows take no room.
    if (TileShape next = shape; cut.piece > 1 && index > (shape.pools_depth ? kDepth : kHeight)) {
      next.axes[index].piece = smaller(cut.piece, cut.taps.size());
      body(next);
    }
  }
  if (TileShape next = shape; shape.channels > r.lanes) {
    next.channels = smaller(shape.channels, plan.input.inner * r.lanes_per_element, r.lanes);
    body(next);
  }
}

}  // namespace

int64_t AxisCut::positions(const WindowAxis& axis) const {
  const int64_t between = axis.is_adaptive() ? ceil_div((outputs - 1) * axis.bins.size, axis.bins.count)
                                             : (outputs - 1) * axis.stride;
  return between + (piece - 1) * axis.dilation + 1;
}

Range counting_taps(const WindowAxis& axis) {
  if (axis.is_adaptive() || axis.border != Border::exclude) return {0, axis.kernel};
  const int64_t last_start = (axis.outputs - 1) * axis.stride - axis.before;
  return {ceil_div(std::max<int64_t>(-last_start, 0), axis.dilation),
          std::min(axis.kernel, ceil_div(axis.size + axis.before, axis.dilation))};
}

TileShape::TileShape(const PoolPlan& plan, const Reduction& r, int64_t budget) {
  const WindowAxis& depth = plan.axes[kDepth];
  pools_depth = depth.kernel > 1 || depth.interior().size() < depth.outputs;
  for (int axis = 0; axis < 3; ++axis) {
    const Range taps = counting_taps(plan.axes[axis]);
    axes[axis] = {taps, axis == kDepth && !pools_depth ? 1 : plan.axes[axis].outputs, taps.size()};
  }
  const int64_t inner = channels = plan.input.inner * r.lanes_per_element;

  Estimate now = estimate(plan, r, *this);
  for (bool improves = true; improves;) {
    double best = now.bytes > double(budget) ? INFINITY : score(now, *this, budget);
    improves = false;
    for_each_smaller(plan, r, TileShape(*this), [&](const TileShape& next) {
      const Estimate then = estimate(plan, r, next);
      if (const double cost = score(then, next, budget); cost < best)
        best = cost, now = then, *this = next, improves = true;
    });
  }
  const double tile_nanoseconds = now.steps * double(pieces()) * kNanosecondsPerStep;
  if (channels == inner) {
    const double most = std::min(kNearestCache / now.bytes, kTileNanoseconds / tile_nanoseconds);
    planes = std::clamp<int64_t>(int64_t(most), 1, plan.input.outer);
    if (planes > 4) planes -= planes % 4;
  }
  nanoseconds = now.tiles * (tile_nanoseconds - 1000 * kNanosecondsPerStep * (1 - 1 / double(planes)));

  const double totals = double(plan.output.elements()) * r.lanes_per_element * r.total_size;
  const auto wanted = int64_t(
      std::min({kEnoughUnits / now.tiles, tile_nanoseconds / kTileNanoseconds, kPartialBytes / totals}));
  if (wanted < 2 || planes > 1) return;
  const int first = pools_depth ? kDepth : kHeight;
  if (AxisCut& cut = axes[first]; sharing_windows(plan.axes[first], cut.piece) == 1) {
    const int64_t parts = std::min(ceil_div(wanted, pieces()), cut.piece / 64);
    if (parts > 1) cut.piece = round_up(ceil_div(cut.piece, parts), 8);
  }
  shares = std::min(wanted, pieces());
}

}  // namespace pyacl::cpu::pool
