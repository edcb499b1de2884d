#include "cpu/scale/fixed/weights.h"

#include <algorithm>

#include "cpu/simd/fixed_point.h"

namespace pyacl::cpu::PYACL_TARGET::fixed {
namespace {

constexpr int64_t kMaxWord = 0x7fff;

int64_t unit(int bits) { return int64_t{1} << bits; }
uint32_t words(int64_t a, int64_t b) { return uint32_t(uint16_t(a)) | uint32_t(uint16_t(b)) << 16; }
uint32_t bytes(int a, int b) { return (uint32_t(uint8_t(a)) | uint32_t(uint8_t(b)) << 8) * 0x10001; }
int high_part(int weight, int low_bits) { return (weight + (1 << low_bits >> 1)) >> low_bits; }

struct OutputWeights {
  const int32_t* weights;
  int lead, count;
  int64_t bias;

  int pairs() const { return (lead + count + 1) / 2; }
  int operator[](int tap) const { return unsigned(tap - lead) < unsigned(count) ? weights[tap - lead] : 0; }
};

// Whether the weights allow it. x86 saturates a pair of products, so those of one sign may add up to 128.
// The low sum is shifted, so it must not overflow either; it starts where its range just fits.
bool fill_split(const OutputWeights& output, int low_bits, uint32_t* cells) {
  const auto is_safe = [](int a, int b) {
    return std::max(a, b) < 128 && std::min(a, b) >= -128 && std::abs(a + b) <= 128;
  };
  const int one = 1 << low_bits;
  int high_total = 0, low_total = 0, low_gain = 0;
  for (int pair = 0; pair < output.pairs(); ++pair) {
    const int a = output[2 * pair], b = output[2 * pair + 1];
    const int high_a = std::min(high_part(a, low_bits), 127);
    const int high_b = std::min({high_part(b, low_bits), 127, 128 - high_a});
    const int low_a = a - high_a * one, low_b = b - high_b * one;
    if (!is_safe(high_a, high_b) || !is_safe(low_a, low_b)) return false;
    cells[kWeights + 2 * pair] = bytes(high_a, high_b);
    cells[kWeights + 2 * pair + 1] = bytes(low_a, low_b);
    high_total += high_a + high_b;
    low_total += low_a + low_b;
    low_gain += std::abs(low_a) + std::abs(low_b);
  }
  const int64_t fall = 255 * int64_t(low_gain - low_total) / 2,
                rise = 255 * int64_t(low_gain + low_total) / 2;
  const int64_t lent = low_gain == 0 ? 0 : (fall - kMaxWord - 1 + one - 1) >> low_bits;
  const int64_t high = (output.bias >> low_bits) - lent, low = (output.bias & (one - 1)) + lent * one;
  cells[kHasLow] = low_gain != 0;
  cells[kHighStart] = words(high + kPixelOffset * high_total, high + kPixelOffset * high_total);
  cells[kLowStart] = words(low + kPixelOffset * low_total, low + kPixelOffset * low_total);
  return low + rise <= kMaxWord;
}

void fill_general(const OutputWeights& output, const SumFormat& format, uint32_t* cells) {
  const bool is_rounded = format.kind == SumKind::rounded;
  const int low_bits = format.low_bits, one = 1 << low_bits;
  cells[kHighStart] = is_rounded ? words(output.bias, output.bias) : uint32_t(output.bias >> low_bits);
  cells[kLowStart] = uint32_t(output.bias & (one - 1));
  for (int pair = 0; pair < output.pairs(); ++pair) {
    const int a = output[2 * pair], b = output[2 * pair + 1];
    const int high_a = high_part(a, low_bits), high_b = high_part(b, low_bits);
    cells[kWeights + 2 * pair] = is_rounded ? words(a, a) : words(high_a, high_b);
    cells[kWeights + 2 * pair + 1] = is_rounded ? words(b, b) : words(a - high_a * one, b - high_b * one);
  }
}

void fill_longs(const OutputWeights& output, uint32_t* cells) {
  cells[kHighStart] = uint32_t(output.bias >> 32);
  cells[kLowStart] = uint32_t(output.bias);
  std::copy_n(output.weights, output.count, cells + kWeights);
}

uint8_t flip_after(const ScalePlan& plan, size_t index) {
  return index + 1 == plan.passes.size() && plan.input.dtype == DType::i8 ? 0 : 0x80;
}

std::optional<SumFormat> long_format(const ScalePlan& plan, size_t index) {
  const ScalePass& pass = plan.passes[index];
  if (pass.product_shift || (pass.clips && index + 1 < plan.passes.size())) return {};
  return SumFormat{SumKind::longs, index == 0, false, 0, pass.shift, 0, flip_after(plan, index)};
}

std::optional<SumFormat> word_format(const ScalePlan& plan, size_t index) {
  const ScalePass &pass = plan.passes[index], &previous = plan.passes[index ? index - 1 : 0];
  SumFormat format{SumKind::exact, index == 0 || previous.clips, pass.clips};
  format.flip = flip_after(plan, index);
  if (!pass.clips && pass.sum_bound >> pass.shift >= kMaxWord) return {};
  if (pass.product_shift) {
    format.kind = SumKind::rounded;
    format.byte_shift = pass.shift;
    return pass.sum_bound < kMaxWord && (pass.clips || pass.shift == 0) ? std::optional(format)
                                                                        : std::nullopt;
  }
  int32_t magnitudes = 0;  // has the highest bit of the largest one
  for (int32_t weight : pass.weights) magnitudes |= std::abs(weight);
  format.shift = pass.shift;
  if (magnitudes <= kMaxWord && pass.sum_bound < unit(31)) return format;

  format.kind = SumKind::wide;
  while (magnitudes >> format.low_bits >= unit(14) || pass.sum_bound >> format.low_bits >= unit(30))
    ++format.low_bits;
  format.shift -= format.low_bits;
  const double largest_input = format.reads_bytes ? 255 : double(previous.sum_bound >> previous.shift) + 1;
  const double low_sum = largest_input * plan.axes[pass.axis].width * double(unit(format.low_bits)) / 2;
  return format.low_bits <= 15 && format.shift >= 0 && low_sum < 0x1.fp30 ? std::optional(format)
                                                                          : std::nullopt;
}

}  // namespace

std::vector<SumFormat> general_formats(const ScalePlan& plan) {
  for (const auto format_of : {word_format, long_format}) {
    std::vector<SumFormat> formats;
    while (const std::optional<SumFormat> format = format_of(plan, formats.size())) {
      formats.push_back(*format);
      if (formats.size() == plan.passes.size()) return formats;
    }
  }
  return {};
}

WeightTable::WeightTable(const ScalePlan& plan, size_t index, const SumFormat& general,
                         const std::vector<int32_t>& first, bool may_split, const std::vector<int32_t>& lead)
    : format_(general) {
  const ScalePass& pass = plan.passes[index];
  const AxisTaps& taps = plan.axes[pass.axis];
  pairs_ = (taps.width + 1) / 2;
  cells_.resize(taps.outputs * stride());
  int64_t offset = unit(pass.shift) / 2;
  if (pass.clips || index + 1 == plan.passes.size()) offset -= 128 * unit(pass.shift + plan.fraction_bits);

  const auto fill = [&](const auto& fill_output) {
    for (int64_t i = 0; i < taps.outputs; ++i) {
      const OutputWeights output{&pass.weights[i * taps.width], lead.empty() ? 0 : lead[i], taps.count[i],
                                 offset + (pass.bias.empty() ? 0 : pass.bias[i])};
      uint32_t* cells = &cells_[i * stride()];
      cells[kFirstTap] = uint32_t(first[i] - output.lead);
      cells[kPairs] = uint32_t(output.pairs());
      if (!fill_output(output, cells)) return false;
    }
    return true;
  };
  if (format_.kind == SumKind::longs) {
    fill([](const OutputWeights& output, uint32_t* cells) { return fill_longs(output, cells), true; });
    return;
  }
  // The high sum is the total, so a result in words leaves no choice of where to split.
  for (int low_bits = pass.clips ? 5 : pass.shift; low_bits <= std::min(7, pass.shift); ++low_bits) {
    if (!may_split || !format_.reads_bytes || pass.sum_bound >> low_bits >= kMaxWord) continue;
    if (fill([&](const OutputWeights& output, uint32_t* cells) {
          return fill_split(output, low_bits, cells);
        })) {
      format_ = {SumKind::split, true, pass.clips, low_bits, 0, pass.shift - low_bits, format_.flip};
      return;
    }
  }
  fill([&](const OutputWeights& output, uint32_t* cells) {
    return fill_general(output, format_, cells), true;
  });
}

}  // namespace pyacl::cpu::PYACL_TARGET::fixed
