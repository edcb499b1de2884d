#include "cpu/vector/scale_fixed/chain.h"

#include "cpu/kernel.h"

namespace pyacl::cpu::PYACL_TARGET::fixed {
namespace {

// In elements. Narrower tiles would fit the first-level cache, but break up the streams from memory.
constexpr int64_t kTileLength = 12288;
// Short rows go in larger batches, which spreads the cost of a call.
constexpr int64_t kBatchElements = 2048, kMaxBatch = 64;
constexpr int64_t kPortionRows = 4096;

const ScalePass* pass_over(const ScalePlan& plan, int axis) {
  for (const ScalePass& pass : plan.passes)
    if (pass.axis == axis) return &pass;
  return nullptr;
}

Step::Kind width_kind(const ScalePlan& plan, size_t index, bool may_pick) {
  if (plan.input.inner >= kVectorBytes) return Step::wide_pixels;
  const bool leaves_words = !plan.passes[index].clips || plan.passes.size() == 1;
  return may_pick && index == 0 && leaves_words && plan.axes[kWidth].width <= kMaxPickedTaps
             ? Step::picking
             : Step::transposing;
}

// Also settles how much of a row the steps may read.
std::vector<Step> list_steps(const ScalePlan& plan, Columns& columns, bool may_pick) {
  std::vector<Step> steps;
  PerAxis<bool> is_scaled{};
  columns.least_readable = kVectorBytes;
  for (size_t index = 0; index < plan.passes.size(); ++index) {
    const ScalePass& pass = plan.passes[index];
    const Step::Kind kind = pass.axis == kDepth    ? Step::depth
                            : pass.axis == kHeight ? Step::height
                                                   : width_kind(plan, index, may_pick);
    if (kind == Step::picking)
      columns.least_readable = picking_least_readable(plan.axes[kWidth], columns.channels);
    is_scaled[pass.axis] = true;
    steps.push_back({kind, index, pass.clips && kind != Step::picking ? 1 : 2, is_scaled});
  }
  bool reads = plan.input.dtype == DType::i8, writes = steps.back().element_bytes == 2;
  for (const Tile& tile : columns.tiles) {
    reads |= columns.source_length(tile) < columns.least_readable || tile.sources.end > columns.size;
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
  for (const Tile& tile : columns.tiles) {
    lengths[0] = std::max(lengths[0], columns.readable(tile));
    lengths[1] = std::max(lengths[1], columns.output_length(tile));
  }
  int64_t stage_scratch = 0;
  for (Step& step : steps) {
    if (step.kind == Step::depth) chain.rolls_slices = &step != &steps.front();
    if (step.kind == Step::transposing) stage_scratch = transposing_scratch(plan.axes[kWidth], columns);
    const int64_t grain = step.kind == Step::transposing ? kStripRows
                          : step.kind == Step::picking   ? kPickedRows
                                                         : 1;
    const int64_t rows = std::clamp<int64_t>(kBatchElements / std::max(lengths[0], lengths[1]), 1, kMaxBatch);
    step.batch = round_up(rows, grain);
  }
  const int64_t band_sources = most_sources(chain.height, plan.output.size[kHeight], chain.band);
  const int64_t slice_rows = std::max(band_sources, chain.band);
  int64_t bytes = 0;
  for (size_t i = 0; i + 1 < steps.size(); ++i) {
    Step &step = steps[i], &next = steps[i + 1];
    const int64_t in_use = next.kind == Step::depth
                               ? chain.depth.span() * (step.is_scaled[kHeight] ? chain.band : band_sources)
                           : next.kind == Step::height ? chain.height.span()
                                                       : next.batch;
    step.ring_rows = in_use + step.batch - 1;
    const int64_t overrun = step.kind == Step::read ? kVectorBytes : 0;  // by the last piece of a wrap
    // An odd number of cache lines, so that the rows do not compete for a cache's sets.
    step.ring_stride =
        (ceil_div(lengths[step.is_scaled[kWidth]] * step.element_bytes + overrun, 64) | 1) * 64;
    step.ring_at = bytes;
    bytes += std::min(step.ring_rows, kScratchBudget) * std::min(step.ring_stride, kScratchBudget);
  }
  chain.stage_scratch_at = bytes;
  chain.lists_at = bytes + stage_scratch;
  chain.max_rows = std::max(kPortionRows, std::min(chain.depth.span() * slice_rows, kScratchBudget));
  // An odd number of taps reads one more row, or a slice of them.
  chain.list_length = chain.max_rows * (chain.depth.has_pass() ? 2 : 1) + 1;
  chain.scratch_bytes = chain.lists_at + chain.list_length * int64_t((steps.size() + 1) * sizeof(intptr_t));
}

int64_t first_tile_count(const ScalePlan& plan) {
  // Tiles overlap by an output's taps.
  const int64_t overlap = pass_over(plan, kWidth) ? plan.axes[kWidth].width * plan.input.inner : 0;
  return std::max(ceil_div(plan.input.row_length(), std::max(kTileLength, 16 * overlap)),
                  ceil_div(plan.output.row_length(), kTileLength));
}

}  // namespace

std::optional<Chain> Chain::for_plan(const ScalePlan& plan, bool may_pick) {
  if (plan.arithmetic != Arithmetic::fixed) return {};
  for (size_t index = 0; index < plan.passes.size(); ++index)
    if (!general_format(plan, index)) return {};
  Chain chain;
  if (pass_over(plan, kDepth)) chain.depth = RowAxis(plan.axes[kDepth]);
  if (pass_over(plan, kHeight)) chain.height = RowAxis(plan.axes[kHeight]);
  chain.band = std::max(16, kStripRows);
  // Until the scratch fits: narrower tiles, or lower bands where the lists of rows are the trouble.
  for (int64_t tiles = first_tile_count(plan);;) {
    chain.columns = Columns(plan, pass_over(plan, kWidth) != nullptr, tiles);
    chain.steps = list_steps(plan, chain.columns, may_pick);
    place_scratch(plan, chain);
    if (chain.scratch_bytes <= kScratchBudget) return chain;
    const bool may_narrow = int64_t(chain.columns.tiles.size()) == tiles &&
                            chain.columns.source_length(chain.columns.tiles[0]) > kVectorBytes;
    if (may_narrow && chain.lists_at > kScratchBudget / 2) {
      tiles *= 2;
    } else if ((chain.band /= 2) == 0) {
      return {};
    }
  }
}

}  // namespace pyacl::cpu::PYACL_TARGET::fixed
