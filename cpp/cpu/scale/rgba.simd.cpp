// Bytes with straight alpha, in one pass. A rounded weight is two int16 digits, so sums down the height are
// exact in int32. Those along the width are in float64 and round by way of float32, as the staged scale's do.
// A unit is a row, and a band of them shares the work of premultiplying its sources, and the weights along
// the width.
#include "cpu/simd/rgba.h"
#include "cpu/kernels.h"
#include "cpu/simd/doubles.h"
#include "cpu/simd/fixed_point.h"
#include "plan/picture.h"
#include "plan/scale.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

using fixed::Bytes;
using fixed::Ints;
using fixed::WordPairs;
using fixed::Words;

constexpr int kVectorPixels = kLanes<int16_t> / 4;
constexpr int kBandRows = 4;          // share each load of a weight
constexpr int64_t kTilePixels = 128;  // a tile's scratch stays in the nearest cache

// A pixel's channels, in one vector or in two.
struct Pixel {
  Part parts[kParts];
};

constexpr int alpha_lane(int, int lanes) { return lanes - 1; }
constexpr int one_for_alpha(int lane, int lanes) { return lane + 1 < lanes ? lanes - 1 : lanes + lane; }

// Less 32768.
PYACL_INLINE Words premultiplied(const uint8_t* pixels) {
  const Vec<uint16_t> levels = load_wide<uint16_t>(pixels);
  // Three colours take their alpha, and alpha takes 1.
  const auto alphas = Bytes(splat(uint64_t{0x8080070607060706}) + (iota<uint64_t>() & 1) * 0x080808080808);
  const auto factors =
      as<uint16_t>(lookup_groups(Bytes(levels), alphas)) | as<uint16_t>(splat(uint64_t{1} << 48));
  return Words((levels * factors) ^ 0x8000);
}

class RgbaScale : public Kernel {
 public:
  explicit RgbaScale(const ScalePlan& plan)
      : plan_(plan),
        down_(plan.axes[kHeight]),
        across_(plan.axes[kWidth]),
        low_base_(1 << (down_.weight_bits - kHighWeightBits)) {
    const int64_t room = std::max<int64_t>(kTilePixels, 8 * across_.width);
    for (int64_t x = 0; x < across_.outputs; ++x) {
      const Range taps{across_.first[x], int64_t{across_.first[x]} + across_.count[x]};
      if (tiles_.empty() || taps.begin < tiles_.back().sources.begin ||
          taps.end > tiles_.back().sources.begin + room)
        tiles_.push_back({{x, x}, taps});
      Tile& tile = tiles_.back();
      tile.outputs.end = x + 1;
      tile.sources.end = std::max(tile.sources.end, taps.end);
    }
    for (Tile& tile : tiles_) {
      tile.sources.begin =
          std::max<int64_t>(std::min(tile.sources.begin, tile.sources.end - kVectorPixels), 0);
      tile.sources.end = std::max<int64_t>(tile.sources.end, kVectorPixels);
    }
    pixels_ = round_up(room, kVectorPixels) + kVectorPixels;
    units = plan.output.rows();
    unit_nanoseconds = 0.25 * double(across_.size * (down_.width + 2)) + 2 * double(across_.outputs);
  }

  int64_t table_bytes() const override { return int64_t(tiles_.capacity() * sizeof(Tile)); }

  void run(const Buffers& buffers, Range rows) const override {
    // Sources are premultiplied a span at a time, which is short if there are many.
    const int64_t most_pairs = ceil_div(kBandRows * down_.width, 2),
                  span = std::clamp<int64_t>(kPairedVectors / most_pairs, 1, pixels_ / kVectorPixels);
    auto* const paired = reinterpret_cast<WordPairs*>(
        scratch(most_pairs * span * sizeof(WordPairs) + pixels_ * sizeof(Column)));
    auto* const columns = reinterpret_cast<Column*>(paired + most_pairs * span);
    Band band;
    RowCursor row(plan_.output, rows.begin);
    for (int64_t index = rows.begin; index < rows.end; index += kBandRows) {
      band.sources.clear();
      for (int r = 0; r < kBandRows; ++r) {  // a short band repeats its last row
        describe(buffers, row, r, band);
        if (index + r + 1 < rows.end) row.advance(plan_.output);
      }
      if (band.sources.size() % 2) band.sources.push_back(band.sources.back());
      for (const Tile& tile : tiles_) {
        for (int64_t x = tile.sources.begin; x < tile.sources.end; x += span * kVectorPixels) {
          const Range some{x, std::min(x + span * kVectorPixels, tile.sources.end)};
          // A last vector steps back, so as not to pass the row.
          const int64_t whole = some.size() / kVectorPixels, last = some.end - kVectorPixels;
          join_rows(band, x, whole, paired, columns + (x - tile.sources.begin));
          if (some.size() % kVectorPixels)
            join_rows(band, last, 1, paired, columns + (last - tile.sources.begin));
        }
        join_columns(columns, tile, band);
      }
    }
  }

 private:
  static constexpr int64_t kPairedVectors = tuning::kL1Bytes / sizeof(WordPairs);

  struct Tile {
    Range outputs, sources;
  };

  struct Column {
    Pixel rows[kBandRows];
  };

  struct Band {
    std::vector<const uint8_t*> sources;  // taken two at a time
    struct Row {
      std::vector<std::array<uint32_t, 2>> weights;  // high and low digits, for each pair from the first
      int64_t first_pair;
      uint8_t* results;
    } rows[kBandRows];
  };

  void describe(const Buffers& buffers, const RowCursor& at, int index, Band& band) const {
    Band::Row& row = band.rows[index];
    row.weights.clear();
    row.results = at.in<uint8_t>(buffers.output);
    auto& sources = band.sources;
    int64_t place = -1;
    down_.for_each_tap(at.height, [&](int64_t height, double real) {
      const uint8_t* const source = buffers.input.row<uint8_t>(at.outer, at.depth, height);
      const bool is_first = place < 0;
      place = std::find(sources.begin() + (place + 1), sources.end(), source) - sources.begin();
      if (place == int64_t(sources.size())) sources.push_back(source);
      if (is_first) row.first_pair = place / 2;
      const auto weight = int32_t(real * double(1 << down_.weight_bits)),
                 high = (weight + low_base_ / 2) >> (down_.weight_bits - kHighWeightBits);
      row.weights.resize(place / 2 - row.first_pair + 1);
      row.weights.back()[0] |= uint32_t(uint16_t(high)) << place % 2 * 16;
      row.weights.back()[1] |= uint32_t(uint16_t(weight - high * low_base_)) << place % 2 * 16;
    });
  }

  void join_rows(const Band& band, int64_t x, int64_t vectors, WordPairs* paired, Column* columns) const {
    for (size_t pair = 0; pair < band.sources.size() / 2; ++pair) {
      const uint8_t *const upper = band.sources[2 * pair] + 4 * x, *const lower =
                                                                       band.sources[2 * pair + 1] + 4 * x;
      for (int64_t at = 0; at < vectors * kLanes<int16_t>; at += 64)
        prefetch(upper + at, tuning::kPrefetchNear), prefetch(lower + at, tuning::kPrefetchNear);
      WordPairs* const targets = paired + pair * vectors;
      for (int64_t v = 0; v < vectors; ++v)
        targets[v] = fixed::pair_up(premultiplied(upper + v * kLanes<int16_t>),
                                    premultiplied(lower + v * kLanes<int16_t>));
    }
    for (int r = 0; r < kBandRows; ++r) {
      int64_t v = 0;
      for (; v + 2 <= vectors; v += 2)
        sum_pairs<2>(band.rows[r], paired + v, vectors, r, columns + v * kVectorPixels);
      for (; v < vectors; ++v)
        sum_pairs<1>(band.rows[r], paired + v, vectors, r, columns + v * kVectorPixels);
    }
  }

  template <int Vectors>
  PYACL_INLINE void sum_pairs(const Band::Row& row, const WordPairs* taps, int64_t pitch, int index,
                              Column* columns) const {
    Ints sums[2][Vectors][2] = {};  // of each digit
    // The weights add up to 1, so this gives back the 32768 that each product lacks.
    PYACL_UNROLL
    for (int i = 0; i < 2 * Vectors; ++i) sums[0][i / 2][i % 2] = splat(int32_t{32768 << kHighWeightBits});
    taps += row.first_pair * pitch;
    for (const auto& digits : row.weights) {
      PYACL_UNROLL
      for (int i = 0; i < 2 * Vectors; ++i) {
        const auto weights = fixed::word_weights(&digits[i % 2]);
        Ints* const pair = sums[i % 2][i / 2];
        pair[0] = fixed::dot<0>(pair[0], taps[i / 2], weights);
        pair[1] = fixed::dot<1>(pair[1], taps[i / 2], weights);
      }
      taps += pitch;
    }
    const double base = low_base_;
    PYACL_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      PYACL_UNROLL
      for (int pixel = 0; pixel < kVectorPixels; ++pixel) {
        PYACL_UNROLL
        for (int part = 0; part < kParts; ++part) {
          const int place = pixel / 2 * kParts + part;
          columns[v * kVectorPixels + pixel].rows[index].parts[part] = multiply_add(
              real_part(sums[0][v][pixel % 2], place), base, real_part(sums[1][v][pixel % 2], place));
        }
      }
    }
  }

  static PYACL_INLINE Part real_part(Ints sums, int index) {
    const auto whole =
        load_as<Vec<int32_t, kPartLanes>>(reinterpret_cast<const int32_t*>(&sums) + index * kPartLanes);
    return to_part(whole);
  }

  void join_columns(const Column* columns, const Tile& tile, const Band& band) const {
    const int32_t *const firsts = across_.first.data(), *const counts = across_.count.data();
    const double* const table = across_.weights.data();
    const int64_t width = across_.width, origin = tile.sources.begin, end = tile.outputs.end;
    const Part zero{}, one = zero + double(1 << down_.weight_bits), least = one * kLeastAlpha;
    uint8_t* results[kBandRows];
    for (int r = 0; r < kBandRows; ++r) results[r] = band.rows[r].results;
    for (int64_t x = tile.outputs.begin; x < end; ++x) {
      const Column* const taps = columns + (firsts[x] - origin);
      const double* const weights = table + x * width;
      Part sums[kBandRows][kParts] = {};
      for (int64_t k = 0, count = counts[x]; k < count; ++k) {
        PYACL_UNROLL
        for (int i = 0; i < kBandRows * kParts; ++i) {
          Part& sum = sums[i / kParts][i % kParts];
          sum = multiply_add(taps[k].rows[i / kParts].parts[i % kParts], weights[k], sum);
        }
      }
      PYACL_UNROLL
      for (int r = 0; r < kBandRows; ++r) {
        const Part last = sums[r][kParts - 1], alpha = shuffle<alpha_lane>(last, last);
        PYACL_UNROLL
        for (int part = 0; part < kParts; ++part) {
          const Part divisor = part + 1 < kParts ? alpha : shuffle<one_for_alpha>(last, one);
          sums[r][part] = alpha > least ? sums[r][part] / divisor : zero;
        }
        store_pixel(results[r] + 4 * x, sums[r]);
      }
    }
  }

  const ScalePlan& plan_;
  const AxisTaps &down_, &across_;
  const int32_t low_base_;  // what a weight's high digit is worth
  std::vector<Tile> tiles_;
  int64_t pixels_;
};

bool accepts(const ScalePlan& plan) {
  const AxisTaps &down = plan.axes[kHeight], &across = plan.axes[kWidth];
  return plan.alpha_channels == 4 && plan.input.inner == 4 && down.weight_bits && across.weight_bits &&
         !plan.has_constant_border() && !across.wraps && across.size >= kVectorPixels;
}

}  // namespace

KernelPtr rgba_scale(const ScalePlan& plan) {
  return accepts(plan) ? std::make_unique<RgbaScale>(plan) : nullptr;
}

}  // namespace pyacl::cpu::PYACL_TARGET
