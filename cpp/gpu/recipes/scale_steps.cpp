#include "gpu/recipes/scale_steps.h"

#include <numeric>

namespace pyacl::gpu {
namespace {

constexpr int kNoAxis = ScalePasses::kNoAxis;

// In instructions of one work-item. A byte costs what it does from the last cache, and more where it is not
// there.
constexpr double kItemCost = 30, kTileCost = 40, kCachedByteCost = 2, kScratchByteCost = 4, kLaunchCost = 4e7;
constexpr int64_t kWarp = 32, kSectorBytes = 32, kMostLines = 8;

int64_t product_of(const Box& box) { return box[0] * box[1] * box[2] * box[3]; }

// The even share of `count` that is at most `most`, in whole `units` if there are several shares.
int64_t even_side(int64_t count, int64_t most, int64_t unit = 1) {
  if (most >= count) return count;
  return std::min(round_up(ceil_div(count, ceil_div(count, std::max(most / unit, int64_t{1}) * unit)), unit),
                  count);
}

// What a work-item spends on each value and tap, and on each load.
double tap_cost(const ScalePasses& passes, int axis, bool decodes) {
  const double sum = passes.sums.skips_missing                                         ? 6
                     : passes.sums.takes_differences() || passes.rounds_products(axis) ? 2
                                                                                       : 1;
  const DType dtype = passes.plan.input.dtype;
  const bool converts =
      decodes && passes.plan.arithmetic == Arithmetic::real && dtype != DType::f32 && dtype != DType::f64;
  return (sum + 1.5 * converts) * (passes.sums.uses_double ? 2 : 1);
}

double weight_cost(const ScalePasses& passes) {
  return passes.follows_rule() ? (passes.signal->in_double ? 80 : 25) : 2;
}

// The cost of a warp's load, for each work-item, if neighbours lie so many bytes apart.
double load_cost(double stride_bytes) { return 4 * std::clamp(stride_bytes / 4, 1.0, 32.0); }

// Slows down what has too few work-items to fill the device.
double crowding(double items, const DeviceInfo& device) {
  return std::max(1.0, double(kItemsPerUnit * device.compute_units) / items);
}

// One side of a step: an array, or local memory.
struct Side {
  int64_t element_bytes;
  bool has_dense_pixels, has_dense_rows;
  int64_t pixel_alignment, row_alignment;  // in elements
  bool is_local, holds_values;

  static Side of(const StepArray& array, const Box& tile) {
    const Strides& strides = array.strides;
    const Box whole = array.box();
    const int64_t channels = tile[kChannel] < whole[kChannel] ? std::gcd(tile[kChannel], whole[kChannel]) : 0;
    return {array.element_bytes,
            strides.channel == 1,
            strides.has_dense_rows(array.tensor) && tile[kChannel] == whole[kChannel],
            std::gcd(strides.pixel_alignment(array.tensor), channels),
            strides.row_alignment(array.tensor),
            false,
            array.holds_values};
  }
};

class StepPlanner {
 public:
  StepPlanner(const ScalePasses& passes, StepChoices choices, Target target)
      : passes_(passes),
        choices_(choices),
        target_(target),
        held_bytes_(passes.sums.fits_shorts ? 2 : passes.sums.value_bytes()) {}

  // The cheapest launches that make `axes`, in order, of `from`.
  std::vector<StepLaunch> plan(const StepArray& from, std::vector<int> axes) const {
    std::vector<StepLaunch> best;
    double least = INFINITY;
    for (size_t count = 1; count <= axes.size(); ++count) {
      const std::vector<int> own(axes.begin(), axes.begin() + count), rest(axes.begin() + count, axes.end());
      const StepArray to = result_of(from, own, rest.empty());
      std::optional<StepLaunch> launch = best_launch(from, to, own);
      if (!launch) continue;
      launch->cost += kLaunchCost + (rest.empty() ? 0 : 2 * kScratchByteCost * double(to.bytes()));
      std::vector<StepLaunch> launches = rest.empty() ? std::vector<StepLaunch>{} : plan(to, rest);
      launches.insert(launches.begin(), *launch);
      double cost = 0;
      for (const StepLaunch& each : launches) cost += each.cost;
      if (cost < least) least = cost, best = launches;
    }
    return best;
  }

 private:
  StepArray result_of(const StepArray& from, const std::vector<int>& axes, bool is_last) const {
    const Tensor& output = passes_.plan.output;
    if (is_last) return {output, target_.storage.of_output(output), false, size_of(output.dtype)};
    Tensor tensor = from.tensor;
    for (const int axis : axes) tensor.size[axis] = output.size[axis];
    return {tensor, Strides::dense(tensor), true, held_bytes_};
  }

  static StepArray with_rows(StepArray array, int row_axis) {
    if (row_axis == kDepth) {
      std::swap(array.tensor.size[kDepth], array.tensor.size[kHeight]);
      std::swap(array.strides.spatial[kDepth], array.strides.spatial[kHeight]);
    }
    return array;
  }

  std::optional<StepLaunch> best_launch(const StepArray& from, const StepArray& to,
                                        const std::vector<int>& axes) const {
    const auto launch_of = [&](PerAxis<int> passes) {
      const int row_axis = passes[1] == kDepth || passes[2] == kDepth ? kDepth : kHeight;
      StepLaunch launch{passes, row_axis, with_rows(from, row_axis), with_rows(to, row_axis), {}, {}};
      launch.holds_shorts = passes_.sums.fits_shorts;
      return launch;
    };
    const bool may_tile =
        target_.tier == Tier::specialised && target_.device.has_local_memory && choices_.local_bytes > 0;
    if (axes.size() == 1) {
      const StepLaunch alone = single(launch_of({kNoAxis, axes[0], kNoAxis}));
      const std::optional<StepLaunch> staged =
          may_tile && axes[0] == kWidth ? tiled(launch_of({kNoAxis, kNoAxis, kWidth})) : std::nullopt;
      return staged && staged->cost < alone.cost ? *staged : alone;
    }
    const int first = axes[axes.size() - 2], second = axes.back();
    if (!may_tile || (first != kWidth && second != kWidth)) return std::nullopt;
    if (axes.size() == 3 && (axes[0] != kDepth || passes_.widths[kDepth] > 4)) return std::nullopt;
    return tiled(launch_of({axes.size() == 3 ? kDepth : kNoAxis, first, second}));
  }

  int64_t width_of(int axis) const { return axis == kNoAxis ? 1 : passes_.widths[axis]; }

  double step_of(int axis) const {
    if (axis == kNoAxis) return 1;
    const AxisTaps& taps = passes_.plan.axes[axis];
    return std::min(taps.box.stop - taps.box.start, double(taps.size)) / double(taps.outputs);
  }

  // A step's lanes and packs. With `is_flat`, a row's elements count as one pixel's channels.
  std::optional<Step> packed(Step step, const Side& from, const Side& to, bool is_flat,
                             int64_t most_bytes) const {
    if (is_flat) {
      if (step.axis != kRow || !from.has_dense_rows || !to.has_dense_rows) return std::nullopt;
      step.counts[kChannel] *= std::exchange(step.counts[kPixel], 1);
    }
    const int64_t channels = step.counts[kChannel], written = to.is_local ? 1 : to.element_bytes;
    int64_t most = std::min(most_bytes / std::max(from.is_local ? 1 : from.element_bytes, written),
                            choices_.most_values);
    if (from.is_local) most = std::min(most, 2 * kVectorBytes / from.element_bytes);
    most = from.has_dense_pixels && (choices_.packs_rows || !is_flat)
               ? power_of_two_below(std::min(most, channels))
               : 1;
    const auto pack_of = [&](const Side& side) {
      return std::gcd(std::gcd(most, channels), is_flat ? side.row_alignment : side.pixel_alignment);
    };
    step.lanes = std::min(pack_of(to), from.holds_values || from.element_bytes > 2 ? pack_of(from) : most);
    // Narrow elements are still best loaded by the word, if few results come of them.
    if (is_flat && to.is_local && from.element_bytes < 4 && !from.holds_values &&
        target_.tier == Tier::specialised)
      step.lanes = std::max(step.lanes, std::min<int64_t>(most, 8 / from.element_bytes));
    step.read_pack = std::gcd(step.lanes, pack_of(from)), step.write_pack = std::gcd(step.lanes, pack_of(to));
    if (!is_flat && channels == 3 && passes_.follows_rule() && from.has_dense_pixels) step.lanes = 3;
    return step;
  }

  // With the lines that cost least. `threads` take its items in turn.
  Step with_lines(const Step& given, int pass, int depth, const Side& from, const Side& to,
                  int64_t threads) const {
    const double taps = double(width_of(pass) * width_of(depth));
    const bool is_unaligned = !from.is_local && given.read_pack < given.lanes;
    const double loads = is_unaligned ? double(given.lanes * from.element_bytes) / 4 + 2
                                      : double(ceil_div(given.lanes * from.element_bytes, kVectorBytes));
    const double spread =
        given.axis == kPixel && given.counts[kChannel] / given.lanes < 8 ? std::max(step_of(pass), 1.0) : 1;
    const double load = load_cost(double(given.lanes * from.element_bytes) *
                                  (from.is_local ? std::min(spread, 2.0) : spread));
    const double per_tap =
        std::max(loads + double(given.lanes) * (tap_cost(passes_, pass, !from.holds_values) +
                                                (given.lanes > 1 && from.element_bytes < 4)),
                 load * (is_unaligned ? 2 : 1));
    const double per_line = taps * per_tap + double(given.lanes) * (to.holds_values ? 2 : 5) +
                            3 * double(given.lanes / given.write_pack);
    const double per_item = kItemCost + taps * (pass == kNoAxis ? 0 : weight_cost(passes_));

    Step best = given;
    best.cost = INFINITY;
    for (const int axis : {kRow, kPixel, kChannel, kSlice}) {
      if (axis == given.axis || (axis == kSlice && depth != kNoAxis)) continue;
      // Lines within a row leave each warp a whole run of it.
      const int64_t unit = axis == kChannel ? given.lanes * (passes_.follows_rule() ? 1 : kWarp)
                           : axis == kPixel ? ceil_div(kWarp * given.lanes, given.counts[kChannel])
                                            : 1;
      for (int64_t most = 1; most <= kMostLines && (most == 1 || most * given.lanes <= choices_.most_values);
           most += most < 4 ? 1 : 2) {
        Step step = given;
        step.line_axis = axis;
        step.line_step =
            even_side(given.counts[axis], round_up(ceil_div(given.counts[axis], most), unit), unit);
        step.lines = ceil_div(given.counts[axis], step.line_step);
        Box items = step.counts;
        items[axis] = step.line_step;
        items[kChannel] = ceil_div(items[kChannel], step.lanes);
        step.items = product_of(items);
        const double busy = threads
                                ? double(3 * round_up(step.items, kWarp) + round_up(step.items, threads)) / 4
                                : double(step.items) * crowding(double(step.items), target_.device);
        step.cost = busy * (per_item + double(step.lines) * per_line);
        if (step.cost < best.cost) best = step;
      }
    }
    // Few loads hide no latency.
    const int64_t in_flight = best.lines * width_of(pass) * width_of(depth);
    best.at_once =
        std::clamp<int64_t>(std::min(8 / in_flight, choices_.most_values / (best.lines * best.lanes)), 1, 4);
    if (threads) best.at_once = from.is_local ? 1 : even_side(ceil_div(best.items, threads), best.at_once);
    return best;
  }

  Step best_step(int axis, const Box& counts, int pass, int depth, const Side& from, const Side& to,
                 int64_t threads) const {
    Step best{axis};
    best.counts = counts;
    const Step plain = best;
    best.cost = INFINITY;
    for (const bool is_flat : {true, false}) {
      for (const int64_t most_bytes : {kVectorBytes, kVectorBytes / 2}) {
        const std::optional<Step> step = packed(plain, from, to, is_flat, most_bytes);
        if (!step) continue;
        const Step lined = with_lines(*step, pass, depth, from, to, threads);
        if (lined.cost < best.cost) best = lined;
      }
    }
    return best;
  }

  // A family's program must suit other sizes, so it has the same lines for all.
  Step family_step(int axis, const Box& counts, const Side& from, const Side& to) const {
    Step step{axis};
    step.counts = counts;
    step = *packed(step, from, to, axis == kRow && from.has_dense_rows, kVectorBytes);
    step.lines = std::clamp<int64_t>(8 / step.lanes, 1, 4);
    step.line_axis = axis == kRow       ? (step.counts[kPixel] > 1 ? kPixel : kChannel)
                     : counts[kRow] > 1 ? kRow
                                        : kSlice;
    if (axis == kPixel && counts[kRow] == 1 && counts[kSlice] == 1) step.lines = 1;
    step.line_step = round_up(ceil_div(step.counts[step.line_axis], step.lines),
                              step.line_axis == kChannel ? step.lanes : 1);
    Box items = step.counts;
    items[step.line_axis] = step.line_step;
    step.items = product_of(items) / step.lanes;
    return step;
  }

  StepLaunch single(StepLaunch launch) const {
    const int pass = launch.passes[1], axis = pass == kWidth ? kPixel : kRow;
    const Side from = Side::of(launch.from, launch.from.box()), to = Side::of(launch.to, launch.to.box());
    launch.first = target_.tier == Tier::specialised
                       ? best_step(axis, launch.to.box(), pass, kNoAxis, from, to, 0)
                       : family_step(axis, launch.to.box(), from, to);
    const double uses = axis == kRow ? double(width_of(pass)) / step_of(pass) : 1;
    launch.cost = launch.first.cost +
                  kCachedByteCost * (uses * double(launch.from.bytes()) + double(launch.to.bytes()));
    return launch;
  }

  // The bytes that a box takes of an array, in whole sectors.
  static double traffic(const StepArray& array, const Box& box) {
    const Box whole = array.box();
    int64_t run = 1, axis = kChannel;
    for (; axis >= kSlice; --axis) {
      run *= box[axis];
      if (box[axis] < whole[axis]) break;
    }
    return double(product_of(box) / run) * double(run * array.element_bytes + 2 * kSectorBytes);
  }

  // Fills in the steps and the cost, for the launch's tile and span.
  void weigh_tile(StepLaunch& launch) const {
    const auto [depth, first, second] = launch.passes;
    const int held_axis = second == kWidth ? kPixel : kRow, first_axis = kRow + kPixel - held_axis;
    Box held = launch.tile;
    held[held_axis] = launch.span;
    const int64_t bytes = launch.holds_shorts ? 2 : passes_.sums.value_bytes();
    const Side local{bytes, true, true, held[kChannel], held[kPixel] * held[kChannel], true, true};
    Side from = Side::of(launch.from, launch.tile), to = Side::of(launch.to, launch.tile);
    const int64_t row_unit = std::gcd(launch.tile[kPixel], launch.to.box()[kPixel]) * held[kChannel];
    to.row_alignment = std::gcd(to.row_alignment, row_unit);
    if (held_axis == kPixel) {
      from.row_alignment = std::gcd(from.row_alignment, launch.alignment * held[kChannel]);
      from.has_dense_rows &= !passes_.wraps(second);
    }
    launch.first = best_step(first_axis, held, first, depth, from, local, choices_.group_size);
    launch.second = best_step(held_axis, launch.tile, second, kNoAxis, local, to, choices_.group_size);
    Box read = held;
    const double rows = double(held[first_axis]), width = double(width_of(first));
    read[first_axis] = std::min(int64_t(std::min(rows * width, (rows - 1) * step_of(first) + width)),
                                launch.from.box()[first_axis]);
    const double bytes_moved =
        double(width_of(depth)) * traffic(launch.from, read) + traffic(launch.to, launch.tile);
    const auto tiles = double(launch.tiles());
    launch.cost = tiles *
                  (launch.first.cost + launch.second.cost + kTileCost * double(choices_.group_size) +
                   kCachedByteCost * bytes_moved) *
                  crowding(tiles * double(choices_.group_size), target_.device);
  }

  // The span of so many outputs, but for the ends of the axis.
  int64_t usual_span(const StepLaunch& launch, int64_t outputs) const {
    const int pass = launch.passes[2];
    const int64_t size = passes_.plan.axes[pass].size;
    const auto span =
        int64_t(std::ceil(double(outputs - 1) * step_of(pass))) + width_of(pass) + launch.alignment - 1;
    return std::min(round_up(span, launch.alignment), passes_.wraps(pass) ? size + width_of(pass) : size);
  }

  // Sets the span and the lead that every tile needs.
  void measure_span(StepLaunch& launch) const {
    const int pass = launch.passes[2], axis = pass == kWidth ? kPixel : kRow;
    const int64_t size = passes_.plan.axes[pass].size, outputs = passes_.plan.axes[pass].outputs,
                  side = launch.tile[axis];
    const int64_t width = width_of(pass);
    const bool wraps = passes_.wraps(pass);
    if (passes_.is_signal(pass)) {
      launch.lead = width;
      launch.span = std::min(
          round_up(usual_span(launch, side) + 2 * (width + passes_.signal->jitter + 1), launch.alignment),
          wraps ? size + width : size);
      return;
    }
    const auto for_each_output = [&](const auto& body) {
      for (int64_t tile = 0; tile < ceil_div(outputs, side); ++tile) {
        const int64_t corner = std::min(tile * side, outputs - side), own = passes_.first_tap(pass, corner);
        for (int64_t output = corner; output < corner + side; ++output)
          body(own, passes_.first_tap(pass, output));
      }
    };
    launch.lead = launch.span = 0;
    for_each_output([&](int64_t own, int64_t first) {
      const int64_t behind = wraps ? (own - first + size) % size : own - first;
      if (!wraps || behind < std::min(width, size / 2)) launch.lead = std::max(launch.lead, behind);
    });
    for_each_output([&](int64_t own, int64_t first) {
      const int64_t ahead = wraps ? (first - own + launch.lead + size) % size
                                  : first - (std::max<int64_t>(own - launch.lead, 0) & -launch.alignment);
      launch.span = std::max(launch.span, round_up(ahead + width, launch.alignment));
    });
  }

  std::optional<StepLaunch> tiled(StepLaunch launch) const {
    const auto [depth, first, second] = launch.passes;
    const int held_axis = second == kWidth ? kPixel : kRow;
    const AxisTaps& taps = passes_.plan.axes[second];
    if (passes_.is_signal(second) && (taps.box.start < 0 || taps.box.stop > double(taps.size)))
      return std::nullopt;
    launch.is_tiled = true;
    // Whole words need no unpacking.
    launch.holds_shorts &= held_axis == kPixel || launch.from.holds_values || launch.to.holds_values;
    const int64_t bytes = launch.holds_shorts ? 2 : passes_.sums.value_bytes();
    const int64_t capacity = std::min(choices_.local_bytes, local_budget(target_.device)) / bytes;
    const Box whole = launch.to.box();
    const int64_t lanes = kVectorBytes / launch.from.element_bytes;

    std::vector<int64_t> slabs = {whole[kChannel]};
    for (const int64_t slab_bytes : {32, 64, 128, 256})
      if (slab_bytes / launch.from.element_bytes < whole[kChannel] &&
          slab_bytes / launch.from.element_bytes * 16 <= capacity)
        slabs.push_back(slab_bytes / launch.from.element_bytes);
    std::optional<StepLaunch> best;
    for (const int64_t slab : slabs) {
      const Strides& strides = launch.from.strides;
      const int64_t aligned = std::gcd(std::gcd(lanes, strides.row_alignment(launch.from.tensor)),
                                       launch.from.tensor.row_length());
      const bool aligns = held_axis == kPixel && slab == whole[kChannel] && !passes_.wraps(second) &&
                          strides.has_dense_rows(launch.from.tensor);
      launch.alignment = aligns ? aligned / std::gcd(aligned, slab) : 1;
      const int64_t stored = std::min<int64_t>(kVectorBytes / launch.to.element_bytes, 8);
      const int64_t pixel_unit =
          held_axis == kRow ? std::gcd(stored / std::gcd(stored, slab), whole[kPixel]) : 1;
      for (int64_t most_rows = 1; most_rows < 2 * std::min<int64_t>(whole[kRow], 128); most_rows *= 2) {
        const int64_t rows = even_side(whole[kRow], most_rows);
        const int64_t room = capacity / slab / (held_axis == kRow ? usual_span(launch, rows) : rows);
        int64_t pixels = room;
        if (held_axis == kPixel && usual_span(launch, whole[kPixel]) > room)
          pixels = int64_t(
              double(room - width_of(second) * (passes_.is_signal(second) ? 3 : 1) - 2 * launch.alignment) /
              step_of(second));
        else if (held_axis == kPixel)
          pixels = whole[kPixel];
        if (pixels < 1) break;
        launch.tile = {1, rows, even_side(whole[kPixel], pixels, pixel_unit), slab};
        launch.span = usual_span(launch, launch.tile[held_axis]);
        // Small planes share a tile. Half the room is quicker for them than all of it.
        if (rows == whole[kRow] && launch.tile[kPixel] == whole[kPixel] && slab == whole[kChannel])
          launch.tile[kSlice] =
              even_side(whole[kSlice], std::max<int64_t>(capacity / 2 / launch.held_strides()[kSlice], 1));
        weigh_tile(launch);
        if (!best || launch.cost < best->cost) best = launch;
      }
    }
    if (!best) return best;
    measure_span(*best);
    if (best->tile[kSlice] * best->held_strides()[kSlice] * bytes > target_.device.local_bytes * 15 / 16)
      return std::nullopt;
    weigh_tile(*best);
    return best;
  }

  const ScalePasses& passes_;
  const StepChoices choices_;
  const Target target_;
  const int64_t held_bytes_;  // in scratch
};

}  // namespace

int64_t StepLaunch::tiles() const {
  int64_t count = 1;
  for (const int axis : {kSlice, kRow, kPixel, kChannel}) count *= ceil_div(to.box()[axis], tile[axis]);
  return count;
}

Box StepLaunch::held_strides() const {
  const bool spans_pixels = passes[2] == kWidth;
  const int64_t row = (spans_pixels ? span : tile[kPixel]) * tile[kChannel];
  return {row * (spans_pixels ? tile[kRow] : span), row, tile[kChannel], 1};
}

std::vector<StepLaunch> plan_steps(const ScalePasses& passes, StepChoices choices, Target target) {
  const Tensor& input = passes.plan.input;
  const StepArray from{input, target.storage.of_input(input), false, size_of(input.dtype)};
  choices.most_values = std::max<int64_t>(
      choices.most_values * 4 / passes.sums.value_bytes() / (passes.sums.compensates ? 2 : 1), 1);
  return StepPlanner(passes, choices, target)
      .plan(from, {passes.order.end() - passes.plan.passes.size(), passes.order.end()});
}

double direct_cost(const ScalePasses& passes, int64_t lanes, Target target) {
  const ScalePlan& plan = passes.plan;
  const int64_t size = size_of(plan.input.dtype);
  double taps = 1, rows = 1;
  for (const int axis : {kDepth, kHeight, kWidth}) {
    taps *= double(passes.widths[axis]);
    if (axis != kWidth)
      rows *= double(passes.widths[axis] * plan.output.size[axis]) / double(plan.input.size[axis]);
  }
  const double step = double(plan.input.size[kWidth]) / double(plan.output.size[kWidth]);
  const double spread = plan.input.inner / lanes < 8 ? std::max(step, 1.0) : 1;
  const double per_tap =
      std::max(3 + double(lanes) * 1.5 * (tap_cost(passes, passes.order[2], true) + (lanes > 1 && size < 4)),
               load_cost(double(lanes * size) * spread));
  const double weights = double(passes.widths[0] + passes.widths[1] + passes.widths[2]) * weight_cost(passes);
  const double items = double(plan.output.elements() / lanes);
  const double used =
      std::min(1.0, double(passes.widths[kWidth] * plan.input.inner * size + 2 * kSectorBytes) /
                        (step * double(plan.input.inner * size)));
  return kLaunchCost +
         items * (kItemCost + weights + taps * per_tap + 5 * double(lanes)) * crowding(items, target.device) +
         kCachedByteCost *
             (std::min(rows, taps) * used * double(plan.input.bytes()) + double(plan.output.bytes()));
}

}  // namespace pyacl::gpu
