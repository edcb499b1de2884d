#include "cpu/pool/separable/tile_shape.h"

#include <optional>

#include "cpu/pool/row_taps.h"
#include "cpu/pool/separable/axis_pass.h"

namespace pyacl::cpu::pool {
namespace {

constexpr double kNearestCache = 0.75 * tuning::kL1Bytes, kSecondCache = tuning::kL2Bytes;
constexpr double kNanosecondsPerStep = 0.2, kNanosecondsPerByte = 0.02;  // the second is of input
constexpr double kSetUpSteps = 1000;                                     // of a tile
constexpr double kTileNanoseconds = 40e3;                                // longer ones leave threads idle
// With fewer tiles than this, threads share out a window's taps, if their partial totals fit.
constexpr int64_t kEnoughUnits = 64, kPartialBytes = 1 << 20;

struct Estimate {
  double tiles;
  double steps;  // loads and stores of a chunk of a tile
  double bytes, reused_input;
};

// The lines that reduce_axis loads and stores.
double line_steps(const WindowAxis& axis, const AxisCut& cut) {
  const int64_t taps = std::min(cut.chunk, axis.most_reads()), sharing = sharing_windows(axis, taps);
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
  const double run_up = plan.input.bytes() > tuning::kLastCacheBytes ? 1024 : 96;
  const double reading =
      (r.input_size < r.total_size ? 2 : 1) + (splits_pixels || held < double(width.size) ? run_up / run : 0);
  const double held_rows = shape.pools_depth ? double(std::min(rows.positions(height), height.size)) : 0;
  const double down = shape.pools_depth ? reading * held_rows * line_steps(depth, slices) +
                                              double(slices.outputs) * line_steps(height, rows)
                                        : reading * line_steps(height, rows) * double(slices.chunk);

  const double levels = std::min(std::floor(std::log2(double(columns.chunk)) / 2), 4.0);
  const bool slides = !width.is_adaptive() && columns.outputs > 1 && columns.chunk > 4 * width.stride;
  const double along =
      positions * pixel * (slides ? 2 + 6 * levels : 2) + double(columns.outputs) * pixel * 10 + 20;
  const double output_rows = double(slices.outputs) * double(rows.outputs);
  const double results = double(columns.outputs) * pixel * (shape.chunks() > 1 ? 2 * output_rows + 6 : 6);

  Estimate estimate{double(plan.input.outer) * double(ceil_div(inner, shape.channels)),
                    down * row + output_rows * along + kSetUpSteps,
                    ((double(slices.outputs) * held_rows + output_rows) * (row + 1) +
                     (levels + 1) * positions * pixel + results) *
                        r.vector_bytes(),
                    0};
  // A last tile that is cut short saves some of its time.
  for (int axis = 0; axis < 3; ++axis) {
    const double tiles = double(plan.axes[axis].outputs) / double(shape.axes[axis].outputs);
    estimate.tiles *= tiles > 3 ? tiles : (tiles + std::ceil(tiles)) / 2;
  }
  if (!shape.pools_depth && !height.is_adaptive() && rows.chunk > height.stride)
    estimate.reused_input = double(std::min<int64_t>(rows.chunk, 8)) * row * r.lanes * r.input_size;
  return estimate;
}

double cost_of(const Estimate& estimate, const TileShape& shape) {
  const auto doublings = [](double value, double limit) {
    return value > limit ? std::log2(value / limit) : 0;
  };
  const double steps = estimate.steps * double(shape.chunks()), hot = estimate.bytes + estimate.reused_input;
  return estimate.tiles * steps *
         (1 + 0.06 * doublings(hot, kNearestCache) + 0.12 * doublings(hot, kSecondCache) +
          0.01 * doublings(steps * kNanosecondsPerStep, kTileNanoseconds));
}

// The next size below or above, a factor of about 1.5 away. It cuts `whole` evenly, or is a multiple of
// `unit`.
int64_t next_size(int64_t size, int64_t whole, int64_t unit, bool grows) {
  if (grows) {
    const int64_t even = ceil_div(whole, std::max<int64_t>(whole / (size + ceil_div(size, 2)), 1));
    return std::min(even > unit ? round_up(even, unit) : even, whole);
  }
  const int64_t even = ceil_div(whole, ceil_div(whole, std::max<int64_t>(2 * size / 3, 1)));
  if (size <= unit) return even;
  return round_up(even, unit) < size ? round_up(even, unit) : (size - 1) / unit * unit;
}

bool needs_depth_pass(const PoolPlan& plan) {
  const auto& [depth, height, width] = plan.axes;
  if (depth.kernel == 1 && depth.interior().size() == depth.outputs) return false;
  if (depth.kernel > kTapsAtOnce / height.kernel || depth.is_adaptive() || height.is_adaptive()) return true;
  // Loads and stores for a row of the output, in two passes and in one.
  return fresh_reads(height) * (depth.kernel + 2) + height.kernel < depth.kernel * height.kernel + 2;
}

struct Candidate {
  TileShape shape;
  Estimate estimate;
  double cost;
};

class ShapeSearch {
 public:
  ShapeSearch(const PoolPlan& plan, const Reduction& r, int64_t budget)
      : plan_(plan), r_(r), budget_(double(budget)) {}

  // Gives up the memory that costs least, while it must or while that pays.
  Candidate shrunk(Candidate now) const {
    while (true) {
      std::optional<Candidate> best;
      double least = INFINITY;
      for_each_neighbour(now.shape, false, [&](const Candidate& next) {
        const double saved = std::max(1 - next.estimate.bytes / now.estimate.bytes, 1e-3);
        const double price = (next.cost / now.cost - 1) / saved;
        if (price < least) {
          least = price;
          best = next;
        }
      });
      if (!best || (least >= 0 && now.estimate.bytes <= budget_)) return now;
      now = *best;
    }
  }

  // Trades one size for another, which only large tiles are worth.
  Candidate traded(Candidate now) const {
    for (double before = INFINITY; now.estimate.bytes > kSecondCache / 2 && now.cost < 0.98 * before;) {
      before = now.cost;
      const auto consider = [&](const Candidate& next) {
        if (next.cost < now.cost && next.estimate.bytes <= budget_) now = next;
      };
      for_each_neighbour(TileShape(now.shape), true, [&](const Candidate& larger) {
        consider(larger);
        consider(shrunk(larger));
        for_each_neighbour(larger.shape, false, consider);
      });
    }
    return now;
  }

  Candidate rated(const TileShape& shape) const {
    const Estimate rough = estimate(plan_, r_, shape);
    return {shape, rough, cost_of(rough, shape)};
  }

 private:
  // Each shape that is smaller in one way, or larger.
  template <class Body>
  void for_each_neighbour(const TileShape& shape, bool grows, const Body& body) const {
    TileShape next = shape;
    const auto vary = [&](int64_t& size, int64_t least, int64_t whole, int64_t unit) {
      if (grows ? size >= whole : size <= least) return;
      const int64_t old = std::exchange(size, next_size(size, whole, unit, grows));
      body(rated(next));
      size = old;
    };
    const int first = shape.pools_depth ? kDepth : kHeight;
    for (int index = first; index < 3; ++index) {
      const WindowAxis& axis = plan_.axes[index];
      AxisCut& cut = next.axes[index];
      vary(cut.outputs, 1, axis.outputs, index == kWidth ? 1 : sharing_windows(axis, cut.chunk));
      // The first axis reads the input where it lies, so its windows take no room.
      if (index > first) vary(cut.chunk, 1, cut.taps.size(), 1);
    }
    vary(next.channels, r_.lanes, plan_.input.inner * r_.lanes_per_element, r_.lanes);
  }

  const PoolPlan& plan_;
  const Reduction& r_;
  double budget_;
};

}  // namespace

int64_t AxisCut::positions(const WindowAxis& axis) const {
  const int64_t between = axis.is_adaptive() ? ceil_div((outputs - 1) * axis.bins.size, axis.bins.count)
                                             : (outputs - 1) * axis.stride;
  return between + (chunk - 1) * axis.dilation + 1;
}

Range counting_taps(const WindowAxis& axis) {
  if (axis.is_adaptive() || axis.border != Border::exclude) return {0, axis.kernel};
  const int64_t last_start = (axis.outputs - 1) * axis.stride - axis.before;
  return {ceil_div(std::max<int64_t>(-last_start, 0), axis.dilation),
          std::min(axis.kernel, ceil_div(axis.size + axis.before, axis.dilation))};
}

TileShape::TileShape(const PoolPlan& plan, const Reduction& r, int64_t budget) {
  pools_depth = needs_depth_pass(plan);
  for (int axis = 0; axis < 3; ++axis) {
    const Range taps = counting_taps(plan.axes[axis]);
    axes[axis] = {taps, axis == kDepth && !pools_depth ? 1 : plan.axes[axis].outputs, taps.size()};
  }
  const int64_t inner = channels = plan.input.inner * r.lanes_per_element;

  const ShapeSearch search(plan, r, budget);
  const Candidate best = search.traded(search.shrunk(search.rated(*this)));
  *this = best.shape;
  const Estimate& now = best.estimate;
  const double tile_nanoseconds = now.steps * double(chunks()) * kNanosecondsPerStep +
                                  double(plan.input.bytes()) / now.tiles * kNanosecondsPerByte;
  if (channels == inner) {
    const double most =
        std::min(kNearestCache * row_batching(plan) / now.bytes, kTileNanoseconds / tile_nanoseconds);
    planes = std::clamp<int64_t>(int64_t(most), 1, plan.input.outer);
    if (planes > 4) planes -= planes % 4;
  }
  nanoseconds = now.tiles * (tile_nanoseconds - kSetUpSteps * kNanosecondsPerStep * (1 - 1 / double(planes)));

  const double totals = double(plan.output.elements()) * r.lanes_per_element * r.total_size;
  const auto wanted = int64_t(
      std::min({kEnoughUnits / now.tiles, tile_nanoseconds / kTileNanoseconds, kPartialBytes / totals}));
  if (wanted < 2 || planes > 1) return;
  const int first = pools_depth ? kDepth : kHeight;
  if (AxisCut& cut = axes[first]; sharing_windows(plan.axes[first], cut.chunk) == 1) {
    const int64_t parts = std::min(ceil_div(wanted, chunks()), cut.chunk / 64);
    if (parts > 1) cut.chunk = round_up(ceil_div(cut.chunk, parts), 8);
  }
  shares = std::min(wanted, chunks());
}

}  // namespace pyacl::cpu::pool
