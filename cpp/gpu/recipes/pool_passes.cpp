// Windows axis by axis, through cl/pool_columns.cl and cl/pool_rows.cl.
#include <numeric>

#include "gpu/recipes/pool.h"

namespace pyacl::gpu {
namespace {

// A run's totals lie in registers. A core of more taps than kLongestCore has its blocks joined first, and a
// plain sum of more than kMaxPlainTaps could drift.
constexpr int64_t kMostRun = 15, kMostRunTaps = 32, kMostRunBytes = 192, kLongestCore = 96,
                  kMaxPlainTaps = 128;

// An array that a pass reads or writes. Its dtype is the plan's even where it holds totals.
struct PassArray {
  Slot slot;
  Tensor tensor{};
  Strides strides{};
  int64_t taps = 0;  // the most that a total stands for, or 0 for elements

  int bound_bits() const { return __builtin_ctzll(power_of_two_above(taps)); }
};

// The block of a window that runs alone. Windows must start where blocks do, and short ones keep many
// work-items busy.
int64_t lone_block(const WindowAxis& axis) {
  constexpr int64_t kLeast = 32, kMost = 1024;
  if (axis.outputs == 1) return kLeast;
  for (int64_t taps = kLeast; taps <= std::min(axis.stride, kMost); ++taps)
    if (axis.stride % taps == 0) return taps;
  return axis.stride;
}

// The windows of a pass, and its runs. They decide the order of a sum, so they are the same in all tiers.
struct Slide {
  WindowAxis axis;
  int64_t run = 1, spacing = 1, stride = 1, blocks = 0;  // as cl/pool_slide.cl has them

  Slide(const WindowAxis& windows, int64_t most_run) : axis(windows) {
    if (axis.is_adaptive()) return;
    const int64_t common = std::gcd(axis.stride, axis.dilation), phases = axis.dilation / common;
    stride = axis.stride / common;
    // A run is odd, which spreads neighbours over the banks of local memory.
    run = std::min(
        {axis.kernel / stride + 1, kMostRunTaps / stride, most_run, ceil_div(axis.outputs, phases) | 1});
    run = axis.kernel < 2 * stride ? 1 : std::max<int64_t>(run - 1 + run % 2, 1);
    if (run > 1) spacing = phases;
    if (run == 1) stride = lone_block(axis);
    // Blocks cover gaps and padding too, which a core by itself skips.
    const bool is_dense = axis.dilation == 1 && (axis.stride <= axis.kernel || axis.outputs == 1) &&
                          axis.kernel / runs() <= axis.most_reads();
    if (is_dense && axis.kernel > std::max(kLongestCore, 6 * block()))
      blocks = (axis.kernel - lead()) / block();
  }

  int64_t block() const { return run * stride; }
  int64_t lead() const { return run > 1 ? block() : 0; }  // the taps before the joined blocks
  int64_t runs() const { return ceil_div(axis.outputs, run * spacing) * spacing; }
  int64_t direct_taps() const { return axis.kernel - blocks * block(); }
  bool is_identity() const {
    return axis.kernel == 1 && axis.stride == 1 && axis.before == 0 && axis.outputs == axis.size;
  }

  // The elements that so many runs hold in local memory.
  int64_t held_span(int64_t runs) const {
    if (axis.is_adaptive()) return ceil_div(runs * axis.bins.size, axis.bins.count) + 1;
    return (runs * run - 1) * axis.stride + (blocks ? direct_taps() + (runs - 1) * block() : axis.span());
  }
};

struct RowTile {
  int64_t bands, runs;
};

// What the tuner varies.
struct Choices {
  int64_t local_bytes;  // for a tile of rows, or 0 for none
  int64_t stack;
  int64_t load_bytes;
};

class PassBuilder {
 public:
  PassBuilder(const PoolPlan& plan, Choices choices, Target target)
      : plan_(plan),
        choices_(choices),
        target_(target),
        sizes_(total_sizes(plan, carried_taps(), target.device)) {}

  Recipe build() {
    PassArray array{Slot::input, plan_.input, target_.storage.of_input(plan_.input)};
    std::vector<int> axes;
    for (const int axis : {kDepth, kHeight, kWidth})
      if (!slide_of(plan_.axes[axis]).is_identity() || (axis == kWidth && axes.empty())) axes.push_back(axis);
    for (size_t i = 0; i < axes.size(); ++i) {
      const Slide slide = slide_of(plan_.axes[axes[i]]);
      if (axes[i] == kHeight && axes.back() == kWidth) {
        const Slide across = slide_of(plan_.axes[kWidth]);
        if (const std::optional<RowTile> tile = fit_tile(array, slide, across)) {
          add_rows(array, slide, across, *tile, PassArray{Slot::none}, result());
          break;
        }
      }
      array = add_pass(array, axes[i], slide, i + 1 == axes.size());
    }
    recipe_.name = pool_name(plan_, "passes", shape_);
    return std::move(recipe_);
  }

 private:
  // The last pass's taps are carried only where its blocks are joined first.
  int64_t carried_taps() const {
    const auto is_pooled = [](const WindowAxis& axis) { return axis.kernel > 1; };
    const auto last = std::find_if(plan_.axes.rbegin(), plan_.axes.rend(), is_pooled);
    const bool finishes = last == plan_.axes.rbegin() && last->kernel <= kLongestCore;
    return plan_.window_taps() / (finishes ? last->kernel : 1);
  }

  Slide slide_of(const WindowAxis& axis) const {
    return {axis, std::clamp<int64_t>(kMostRunBytes / sizes_.total, 5, kMostRun)};
  }

  PassArray result() const { return {Slot::output, plan_.output, target_.storage.of_output(plan_.output)}; }

  PassArray scratch_for(const PassArray& from, int axis, const WindowAxis& windows) {
    Tensor tensor = from.tensor;
    tensor.size[axis] = windows.outputs;
    return {recipe_.add_scratch(tensor.elements() * sizes_.carried), tensor, Strides::dense(tensor),
            std::max<int64_t>(from.taps, 1) * windows.kernel};
  }

  // For each run, the total of its core's whole blocks.
  PassArray join_blocks(const PassArray& from, int axis, const Slide& slide) {
    WindowAxis blocks = slide.axis, cores;
    blocks.kernel = blocks.stride = slide.block();
    blocks.before -= slide.lead();
    cores.kernel = slide.blocks;
    cores.stride = ceil_div(slide.run * slide.axis.stride, slide.block());
    cores.outputs = slide.runs();
    cores.size = blocks.outputs = (cores.outputs - 1) * cores.stride + cores.kernel;
    return add_pass(add_pass(from, axis, slide_of(blocks), false), axis, slide_of(cores), false);
  }

  PassArray add_pass(const PassArray& from, int axis, const Slide& slide, bool is_last) {
    const PassArray joined = slide.blocks ? join_blocks(from, axis, slide) : PassArray{Slot::none};
    const PassArray to = is_last ? result() : scratch_for(from, axis, slide.axis);
    WindowAxis rows;
    rows.size = rows.outputs = from.tensor.size[kHeight];
    const std::optional<RowTile> tile = axis == kWidth ? fit_tile(from, slide_of(rows), slide) : std::nullopt;
    tile ? add_rows(from, slide_of(rows), slide, *tile, joined, to)
         : add_columns(from, axis, slide, joined, to);
    return to;
  }

  Source source_for(const char* file, const PassArray& from, const Slide& slide, const PassArray& joined,
                    const PassArray& to, int64_t lanes, int64_t most_run) const {
    const bool is_known = target_.tier != Tier::general;
    const int64_t reach = 2 * std::max(from.tensor.elements(), to.tensor.elements());
    Source source = pool_source(plan_, {"pool_totals", "pool_slide", file}, false, reach, target_);
    define_strides(source, "IN", from.strides);
    define_strides(source, "OUT", to.strides);
    define_alignment(source, plan_.input.dtype, lanes, from.strides.pixel_alignment(from.tensor));
    define_slide(source, 'P', slide);
    source.define("KNOWS_WINDOWS", is_known);
    source.define("TAPS_IN_ORDER", false);
    source.define("LANES", lanes);
    source.define("MOST_RUN", is_known ? most_run : kMostRun);
    source.define("READS_TOTALS", from.taps > 0);
    source.define("WRITES_TOTALS", to.taps > 0);
    source.define("CARRIES_SHORTS", sizes_.carried == 2);
    source.size("SOURCE_BITS", from.bound_bits());
    source.size("TARGET_BITS", to.bound_bits());
    source.size("JOINED_BITS", joined.bound_bits());
    source.size("BLOCKS", slide.blocks, slide.blocks == 0);
    source.size("RUNS", slide.runs());
    source.size("TARGET_D", to.tensor.size[kDepth], to.tensor.size[kDepth] == 1);
    return source;
  }

  void define_slide(Source& source, char letter, const Slide& slide) const {
    const std::string suffix = {'_', letter};
    define_axis(source, letter, slide.axis, slide.run > 1 || slide.axis.kernel == 1,
                has_mixed_border(plan_.axes));
    source.size("SIZE" + suffix, slide.axis.size);
    source.size("OUTPUTS" + suffix, slide.axis.outputs);
    source.setting("RUN" + suffix, slide.run);
    source.size("TAP_STRIDE" + suffix, slide.stride, slide.run > 1);
  }

  void add_columns(const PassArray& from, int axis, const Slide& slide, const PassArray& joined,
                   const PassArray& to) {
    int64_t lanes = 1;
    if (target_.tier != Tier::general && sizes_.is_scalar) {
      const int64_t widest = std::max<int64_t>({from.taps ? 1 : size_of(plan_.input.dtype),
                                                to.taps ? 1 : size_of(plan_.output.dtype),
                                                from.taps || to.taps ? sizes_.carried : 1});
      const int64_t most = std::min((slide.run > 1 ? choices_.load_bytes : kVectorBytes) / widest,
                                    2 * kMostRunBytes / (slide.run * sizes_.total));
      lanes = std::gcd(pixel_lanes(from.tensor, from.strides), power_of_two_below(most));
    }
    int64_t columns = from.tensor.inner / lanes;
    for (int later = axis + 1; later <= kWidth; ++later) columns *= from.tensor.size[later];
    const int64_t group_size = group_size_for(target_.device);
    const bool stacks = slide.run > 1 && target_.tier == Tier::specialised && columns >= 2 * group_size &&
                        slide.runs() >= choices_.stack;
    const int64_t stack = stacks ? ceil_div(slide.runs(), ceil_div(slide.runs(), choices_.stack)) : 1;
    const int64_t strip = stack > 1 ? std::max<int64_t>(group_size / choices_.stack, 1) : 1;

    Source source = source_for("pool_columns", from, slide, joined, to, lanes, slide.run);
    source.setting("ALONG", axis);
    source.setting("SPACING", slide.spacing);
    source.setting("HAS_LONG_CORE", slide.direct_taps() > kMaxPlainTaps);
    source.define("HELD_BITS", 0);
    source.define("STRIP", strip);
    source.define("STACK", stack);
    source.size("COLUMNS", columns);
    source.size("TARGET_H", to.tensor.size[kHeight]);
    source.size("TARGET_W", to.tensor.size[kWidth]);
    const int64_t outer = from.tensor.elements() / (columns * lanes * from.tensor.size[axis]);
    add_launch(
        independent_launch(std::move(source), {from.slot, to.slot, Slot::indices, joined.slot},
                           outer * round_up(slide.runs(), stack) * round_up(columns, strip), group_size),
        lanes * (std::min(slide.direct_taps(), slide.axis.most_reads()) + slide.lead()),
        {slide.run, lanes, stack});
  }

  int64_t result_bytes(const Slide& across) const { return across.run > 1 ? size_of(plan_.output.dtype) : 0; }

  // The tile that wastes least. None if columns are coalesced by themselves, or if too much is read twice.
  std::optional<RowTile> fit_tile(const PassArray& from, const Slide& down, const Slide& across) const {
    const int64_t inner = plan_.input.inner,
                  budget = std::min(choices_.local_bytes, target_.device.local_bytes * 7 / 8);
    if (target_.tier != Tier::specialised || !target_.device.has_local_memory ||
        inner * sizes_.carried >= 32 || across.spacing > 1 || across.axis.dilation > 1 ||
        down.axis.dilation > 1 || down.blocks || (across.blocks && across.run == 1) ||
        (!down.is_identity() &&
         (across.blocks || (down.direct_taps() > kMaxPlainTaps) != (across.direct_taps() > kMaxPlainTaps))))
      return std::nullopt;
    const auto band_bytes = [&](int64_t runs) {
      return down.run *
             (inner * (across.held_span(runs) * sizes_.carried + runs * across.run * result_bytes(across)) +
              8);
    };
    // A work-item of the first step reads about 64 taps at most, so that small arrays too have many
    // work-groups.
    const int64_t most_columns =
        std::max<int64_t>(64 / down.direct_taps(), 1) * 4 * group_size_for(target_.device);
    const auto fits = [&](int64_t runs, int64_t bands) {
      return bands * band_bytes(runs) <= budget &&
             (runs == 1 || bands * across.held_span(runs) * inner <= most_columns);
    };
    if (!fits(1, 1)) return std::nullopt;
    int64_t runs = 1;
    for (int64_t step = power_of_two_below(across.runs()); step > 0; step /= 2)
      if (runs + step <= across.runs() && fits(runs + step, 1)) runs += step;
    runs = ceil_div(across.runs(), ceil_div(across.runs(), runs));
    if (!down.is_identity() && runs < across.runs() &&
        across.held_span(runs) > 2 * runs * across.run * across.axis.stride + 2 && !across.axis.is_adaptive())
      return std::nullopt;
    const int64_t all_bands = from.tensor.outer * from.tensor.size[kDepth] * down.runs();
    const int64_t bands =
        std::min({budget / band_bytes(runs), most_columns / (across.held_span(runs) * inner), all_bands});
    return RowTile{std::max<int64_t>(bands, 1), runs};
  }

  void add_rows(const PassArray& from, const Slide& down, const Slide& across, RowTile tile,
                const PassArray& joined, const PassArray& to) {
    const int64_t inner = plan_.input.inner, rows = tile.bands * down.run, span = across.held_span(tile.runs);
    Source source = source_for("pool_rows", from, across, joined, to, 1, std::max(down.run, across.run));
    define_slide(source, 'Q', down);
    const PassArray held{Slot::none, {}, {}, std::max<int64_t>(from.taps, 1) * down.axis.kernel};
    const std::pair<const char*, int64_t> constants[] = {
        {"HELD_BITS", held.bound_bits()},
        {"HAS_LONG_CORE", across.direct_taps() > kMaxPlainTaps},
        {"BANDS", tile.bands},
        {"TILE_RUNS", tile.runs},
        {"HELD_W", span},
        {"MOST_HELD", rows * span * inner},
        {"MOST_RESULTS", across.run > 1 && !to.taps ? rows * tile.runs * across.run * inner : 1},
        {"MOST_ROWS", across.run > 1 ? rows : 1},
        {"COLUMNS_AT_ONCE", down.axis.kernel <= 2                    ? 8 / down.axis.kernel
                            : down.axis.kernel <= 4 && down.run == 1 ? 2
                                                                     : 1}};
    for (const auto& [name, value] : constants) source.define(name, value);
    const int64_t all_bands = from.tensor.outer * from.tensor.size[kDepth] * down.runs(),
                  group_size = group_size_for(target_.device);
    add_launch(
        cooperative_launch(std::move(source), {from.slot, to.slot, Slot::indices, joined.slot},
                           ceil_div(all_bands, tile.bands) * ceil_div(across.runs(), tile.runs), group_size),
        ceil_div(rows * span * inner, group_size) * (down.direct_taps() / down.run + 4),
        {0, rows, tile.runs * across.run});
  }

  void add_launch(Launch launch, int64_t item_steps, const std::vector<int64_t>& shape) {
    launch.item_steps = item_steps;
    recipe_.launches.push_back(std::move(launch));
    shape_.insert(shape_.end(), shape.begin(), shape.end());
  }

  const PoolPlan& plan_;
  const Choices choices_;
  const Target target_;
  const TotalSizes sizes_;
  Recipe recipe_;
  std::vector<int64_t> shape_;
};

}  // namespace

std::vector<Candidate> pass_candidates(const PoolPlan& plan, Target target) {
  constexpr Choices kChoices[] = {{32 << 10, 4, 8}, {20 << 10, 1, 8}, {42 << 10, 8, 16}, {12 << 10, 2, 4}};
  std::vector<Candidate> found;
  for (const Choices choices : kChoices)
    if (found.empty() || target.tier == Tier::specialised)
      found.push_back([=, &plan] { return PassBuilder(plan, choices, target).build(); });
  return found;
}

}  // namespace pyacl::gpu
