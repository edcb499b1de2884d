#include "gpu/recipes/scale_blocks.h"

namespace pyacl::gpu {
namespace {

// Fills `tops`, and returns the taps that a row then needs.
int64_t place_blocks(const AxisTaps& height, const std::vector<int64_t>& offsets,
                     std::vector<int64_t>& tops) {
  const int64_t rows = offsets.size();
  int64_t taps = 1;
  tops.clear();
  for (int64_t first_row = 0; first_row < height.outputs; first_row += rows) {
    int64_t begin = INT64_MAX, end = INT64_MIN;
    for (int64_t y = first_row; y < std::min(first_row + rows, height.outputs); ++y) {
      begin = std::min(begin, height.first[y] - offsets[y - first_row]);
      end = std::max(end, height.first[y] + height.count[y] - offsets[y - first_row]);
    }
    tops.push_back(begin);
    taps = std::max(taps, end - begin);
  }
  return taps;
}

}  // namespace

// The offsets are tried from blocks in the middle, where no border has cut the taps short.
RowBlocks::RowBlocks(const AxisTaps& height, int64_t rows, int64_t row_step)
    : taps(INT64_MAX), step(row_step) {
  constexpr int64_t kTrials = 8;
  const int64_t blocks = ceil_div(height.outputs, rows),
                first_trial = std::max<int64_t>(0, (blocks - kTrials) / 2);
  for (int64_t block = first_trial; block < std::min(blocks, first_trial + kTrials); ++block) {
    std::vector<int64_t> tried, placed;
    for (int64_t y = block * rows; y < (block + 1) * rows; ++y)
      tried.push_back(height.first[std::min(y, height.outputs - 1)]);
    const int64_t least = *std::min_element(tried.begin(), tried.end());
    for (int64_t& offset : tried) offset = (offset - least) / step * step;
    const int64_t needed = round_up(place_blocks(height, tried, placed), step);
    if (needed < taps) {
      taps = needed;
      offsets = tried;
      tops = placed;
    }
  }
}

std::vector<int32_t> RowBlocks::records(const ScalePasses& passes, int64_t count) const {
  const AxisTaps& height = passes.plan.axes[kHeight];
  const ScalePass* pass = passes.pass_of(kHeight);
  const bool is_fixed = passes.plan.arithmetic == Arithmetic::fixed;
  const auto real = [](double value) { return bit_cast<int32_t>(float(value)); };
  const int64_t rows = offsets.size(), weights = passes.has_bias(kHeight) ? 1 + rows : 1;
  const int64_t words = round_up(weights + rows * taps / step, 4);

  std::vector<int32_t> table(count * words);
  for (int64_t block = 0; block < count; ++block) table[block * words] = int32_t(top(block));
  for (int64_t y = 0; y < height.outputs; ++y) {
    const int64_t row = y % rows;
    int32_t* record = &table[y / rows * words];
    if (weights > 1)
      record[1 + row] = is_fixed ? int32_t(pass->bias[y]) : real(border_share(passes.plan, kHeight, y));
    int64_t tap = row * taps + height.first[y] - offsets[row] - record[0];
    for (int64_t k = y * height.width; k < y * height.width + height.count[y]; ++k, ++tap) {
      const uint32_t weight = !is_fixed ? real(height.weights[k]) : pass ? pass->weights[k] : 1;
      record[weights + tap / step] |= step == 1 ? weight : (weight & 0xffff) << (tap % 2 * 16);
    }
  }
  return table;
}

}  // namespace pyacl::gpu
