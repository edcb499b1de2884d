#include "cpu/scale/fixed/chain.h"

#include "cpu/kernel.h"

namespace pyacl::cpu::PYACL_TARGET::fixed {
namespace {

// In elements. Narrower tiles would fit the first-level cache, but break up the streams from memory.
constexpr int64_t kTileLength = 12288;
// Short rows go in larger batches, which spreads the cost of a call.
constexpr int64_t kBatchElements = 2048, kMaxBatch = 64;
constexpr int64_t kListedRows = 4096;  // of the output, whose addresses are listed at a time
// In channels. The processor fetches ahead only through wide slabs, so thin ones are for lack of scratch.
constexpr int64_t kLeastSlab = 2048, kMostSlab = 4096, kThinSlab = 256;
// A ring of slices should stay in the second-level cache, which limits the rows of a band.
constexpr int64_t kSliceRingBytes = tuning::kL2Bytes * 3 / 4, kMostBand = 128;

const ScalePass* pass_over(const ScalePlan& plan, int axis) {
  for (const ScalePass& pass : plan.passes)
    if (pass.axis == axis) return &pass;
  return nullptr;
}

Step::Kind width_kind(const ScalePlan& plan, size_t index, const SumFormat& format, bool may_pick) {
  if (plan.input.inner >= kVectorBytes) return Step::wide_pixels;
  if (format.kind == SumKind::longs) return Step::long_transposing;
  const bool leaves_words = !plan.passes[index].clips || plan.passes.size() == 1;
  return may_pick && index == 0 && leaves_words && plan.axes[kWidth].width <= kMaxPickedTaps
             ? Step::picking
             : Step::transposing;
}

// Also settles how much of a row the steps may read.
std::vector<Step> list_steps(const ScalePlan& plan, const std::vector<SumFormat>& formats, Columns& columns,
                             bool may_pick) {
  std::vector<Step> steps;
  PerAxis<bool> is_scaled{};
  columns.least_readable = kVectorBytes;
  for (size_t index = 0; index < plan.passes.size(); ++index) {
    const ScalePass& pass = plan.passes[index];
    const Step::Kind kind = pass.axis == kDepth    ? Step::depth
                            : pass.axis == kHeight ? Step::height
                                                   : width_kind(plan, index, formats[index], may_pick);
    if (kind == Step::picking)
      columns.least_readable = picking_least_readable(plan.axes[kWidth], columns.channels);
    is_scaled[pass.axis] = true;
    steps.push_back({kind, index, kind == Step::picking ? 2 : formats[index].target_bytes(), is_scaled});
  }
  // Blends read any input where it lies, if its rows hold a vector.
  const bool is_shuffled = plan.passes[0].axis == kWidth && steps[0].kind != Step::wide_pixels;
  bool reads = is_shuffled ? plan.input.dtype == DType::i8 : plan.input.row_length() < kVectorBytes;
  bool writes = steps.back().element_bytes > 1;
  for (const ColumnTile& tile : columns.tiles) {
    reads |=
        is_shuffled && (columns.source_length(tile) < columns.least_readable || tile.source_spans.size() > 1);
    writes |= columns.output_length(tile) < kVectorBytes;
  }
  if (reads) steps.insert(steps.begin(), {Step::read});
  if (writes) steps.push_back({Step::write, 0, 1, is_scaled});
  return steps;
}

// The most entries of an axis's list that `count` outputs need, from a multiple of `count` on.
int64_t most_sources(const RowAxis& axis, int64_t outputs, int64_t count) {
  int64_t most = 0;
  for (int64_t i = 0; i < outputs; i += count)
    most = std::max(most, axis.sources({i, std::min(outputs, i + count)}).size());
  return most;
}

void place_scratch(const ScalePlan& plan, Chain& chain) {
  const Columns& columns = chain.columns;
  std::vector<Step>& steps = chain.steps;
  int64_t lengths[2] = {0, kVectorBytes};  // before and after the width's pass
  for (const ColumnTile& tile : columns.tiles) {
    lengths[0] = std::max(lengths[0], columns.readable(tile));
    lengths[1] = std::max(lengths[1], columns.output_length(tile));
  }
  int64_t stage_scratch = 0;
  for (Step& step : steps) {
    if (step.kind == Step::depth) chain.keeps_slices = &step != &steps.front();
    if (step.kind == Step::transposing) stage_scratch = transposing_scratch(plan.axes[kWidth], columns);
    if (step.kind == Step::long_transposing) stage_scratch = long_transposing_scratch(columns);
    const bool has_strips = step.kind == Step::transposing || step.kind == Step::long_transposing;
    const int64_t grain = has_strips                   ? std::min<int64_t>(kStripRows, chain.band)
                          : step.kind == Step::picking ? kPickedRows
                                                       : 1;
    const int64_t rows = std::clamp<int64_t>(kBatchElements / std::max(lengths[0], lengths[1]), 1, kMaxBatch);
    step.batch = round_up(rows, grain);
    if (step.kind == Step::wide_pixels)  // rows share the cost of starting on a pixel
      step.batch = std::max(rows, std::min<int64_t>(16 * kVectorBytes / columns.channels, 8));
  }
  const int64_t band_sources = most_sources(chain.height, plan.output.size[kHeight], chain.band);
  // A span shorter than a vector spills over either end of its row.
  const int64_t spill = kVectorBytes * steps[0].element_bytes;
  int64_t bytes = round_up(spill, 64);
  for (size_t i = 0; i + 1 < steps.size(); ++i) {
    Step &step = steps[i], &next = steps[i + 1];
    const int64_t slice_rows = step.is_scaled[kHeight] ? chain.band : band_sources;
    // A ring of slices has one to spare, as it is cut down to whole ones.
    const int64_t in_use = next.kind == Step::depth    ? (chain.depth.span() + 1) * slice_rows
                           : next.kind == Step::height ? chain.height.span()
                                                       : next.batch;
    step.ring_rows = in_use + step.batch - 1;
    const int64_t overrun = i == 0 ? spill : 0;
    // An odd number of cache lines, so that the rows do not compete for a cache's sets.
    step.ring_stride =
        (ceil_div(lengths[step.is_scaled[kWidth]] * step.element_bytes + overrun, 64) | 1) * 64;
    step.ring_at = bytes;
    bytes += std::min(step.ring_rows, kScratchBudget) * std::min(step.ring_stride, kScratchBudget);
  }
  chain.stage_scratch_at = bytes;
  chain.lists_at = bytes + stage_scratch;
  chain.list_room = std::max(kListedRows * int64_t(steps.size() + 1),
                             chain.list_entries({chain.depth.span(), band_sources}, {1, chain.band}));
  chain.scratch_bytes =
      chain.lists_at + std::min(chain.list_room, kScratchBudget) * int64_t{sizeof(intptr_t)};
}

// Slabs of about `wanted` channels, which are as even as whole cache lines allow.
int64_t even_slab(int64_t inner, int64_t wanted) {
  return inner < 2 * wanted ? inner : round_up(ceil_div(inner, inner / wanted), 64);
}

int64_t first_slab(const ScalePlan& plan) {
  const int64_t width = std::max(plan.input.size[kWidth], plan.output.size[kWidth]);
  return even_slab(plan.input.inner, std::clamp(kTileLength / width, kLeastSlab, kMostSlab));
}

int64_t first_tile_count(const ScalePlan& plan, int64_t slab) {
  if (!pass_over(plan, kWidth)) return ceil_div(plan.input.row_length(), kTileLength);
  // Tiles overlap by an output's taps.
  const int64_t length = std::max(kTileLength, 16 * plan.axes[kWidth].width * slab);
  const int64_t output_length = slab < kVectorBytes ? kTileLength : std::max(kTileLength, 16 * slab);
  return std::max(ceil_div(plan.input.size[kWidth] * slab, length),
                  ceil_div(plan.output.size[kWidth] * slab, output_length));
}

// Bands overlap by an output's taps, which matters where slices are kept in a ring.
int64_t first_band(const ScalePlan& plan) {
  const int64_t least = std::max(16, kStripRows), height = plan.output.size[kHeight];
  if (!pass_over(plan, kDepth) || plan.passes[0].axis == kDepth) return least;
  const int64_t row_bytes = 2 * std::max(plan.input.row_length(), plan.output.row_length());
  const int64_t most = std::clamp(kSliceRingBytes / row_bytes / plan.axes[kDepth].width, least, kMostBand);
  return std::max(least, ceil_div(height, ceil_div(height, most)));
}

}  // namespace

int64_t Chain::list_entries(Counts sources, Counts outputs) const {
  int64_t entries = sources.planes * sources.rows + 1;
  for (const Step& step : steps) {
    const auto counts = [&](int axis) { return step.is_scaled[axis] ? outputs : sources; };
    entries += counts(kDepth).planes * counts(kHeight).rows + 1;
  }
  return entries;
}

std::optional<Chain> Chain::for_plan(const ScalePlan& plan, bool may_pick) {
  if (plan.arithmetic != Arithmetic::fixed) return {};
  Chain chain;
  chain.formats = general_formats(plan);
  if (chain.formats.empty()) return {};
  if (pass_over(plan, kDepth)) chain.depth = RowAxis(plan.axes[kDepth]);
  if (pass_over(plan, kHeight)) chain.height = RowAxis(plan.axes[kHeight]);
  chain.band = first_band(plan);
  // Until the scratch fits: thinner slabs, narrower tiles, lower bands, and last of all very thin slabs.
  for (int64_t slab = first_slab(plan), tiles = first_tile_count(plan, slab);;) {
    chain.columns = Columns(plan, pass_over(plan, kWidth) != nullptr, slab, tiles);
    chain.steps = list_steps(plan, chain.formats, chain.columns, may_pick);
    place_scratch(plan, chain);
    if (chain.scratch_bytes <= kScratchBudget) return chain;
    const Columns& columns = chain.columns;
    const bool rings_are_large = chain.lists_at > kScratchBudget / 2;
    const bool may_narrow =
        int64_t(columns.tiles.size()) == tiles && columns.source_length(columns.tiles[0]) > kVectorBytes;
    if (rings_are_large && columns.channels >= 2 * kThinSlab) {
      slab = round_up(slab / 2, 64);
    } else if (rings_are_large && may_narrow) {
      tiles *= 2;
    } else if (chain.band > 1) {
      chain.band /= 2;
    } else if (columns.channels >= 2 * kVectorBytes) {
      slab = round_up(slab / 2, kVectorBytes);
    } else {
      return {};
    }
  }
}

}  // namespace pyacl::cpu::PYACL_TARGET::fixed
