// Bytes with straight alpha, in one pass. Sums are in float64 and round by way of float32, so the bits are
// those of the staged scale. A unit is a row, and a band of them shares the work of premultiplying its
// sources, and the weights along the width.
#include "cpu/simd/doubles.h"
#include "cpu/targets.h"
#include "cpu/vector/scale_fixed/products.h"
#include "plan/picture.h"
#include "plan/scale.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

using fixed::Bytes;

constexpr int kStepPixels = kLanes<int16_t> / 4;  // premultiplied at once, into four vectors of doubles
constexpr int kBandRows = 4;
constexpr int64_t kTilePixels = 128;  // a tile's scratch stays in the nearest cache

// A pixel's channels, in one vector or in two.
constexpr int kPartLanes = std::min(kLanes<double>, 4), kParts = 4 / kPartLanes;
using Part = Vec<double, kPartLanes>;
struct Pixel {
  Part parts[kParts];
};

struct Step {
  Vec<double> vectors[4];
};

constexpr int alpha_lane(int, int lanes) { return lanes - 1; }
constexpr int one_for_alpha(int lane, int lanes) { return lane + 1 < lanes ? lanes - 1 : lanes + lane; }

PYACL_INLINE void premultiply(const uint8_t* pixels, Step* target) {
  const Vec<uint16_t> levels = load_wide<uint16_t>(pixels);
  // Three colours take their alpha, and alpha takes 1.
  const auto alphas = Bytes(splat(uint64_t{0x8080070607060706}) + (iota<uint64_t>() & 1) * 0x080808080808);
  const auto factors =
      as<uint16_t>(fixed::pick(Bytes(levels), alphas)) | as<uint16_t>(splat(uint64_t{1} << 48));
  const Vec<uint16_t> products = levels * factors;
  PYACL_UNROLL
  for (int v = 0; v < 4; ++v)
    target->vectors[v] =
        to_double(widen_half_vector(reinterpret_cast<const uint16_t*>(&products) + v * kLanes<double>));
}

class RgbaScale : public Kernel {
 public:
  explicit RgbaScale(const ScalePlan& plan)
      : plan_(plan), down_(plan.axes[kHeight]), across_(plan.axes[kWidth]) {
    const int64_t room = std::max<int64_t>(kTilePixels, 2 * across_.width);
    for (int64_t x = 0; x < across_.outputs; ++x) {
      const Range taps{across_.first[x], int64_t{across_.first[x]} + across_.count[x]};
      if (tiles_.empty() || taps.begin < tiles_.back().sources.begin ||
          taps.end > tiles_.back().sources.begin + room)
        tiles_.push_back({{x, x}, taps});
      Tile& tile = tiles_.back();
      tile.outputs.end = x + 1, tile.sources.end = std::max(tile.sources.end, taps.end);
    }
    for (Tile& tile : tiles_) {
      tile.sources.begin = std::max<int64_t>(std::min(tile.sources.begin, tile.sources.end - kStepPixels), 0);
      tile.sources.end = std::max<int64_t>(tile.sources.end, kStepPixels);
    }
    pixels_ = round_up(room, kStepPixels) + kStepPixels;
    units = plan.output.rows();
    unit_nanoseconds = 0.3 * double(across_.size * (down_.width + 2)) + 2 * double(across_.outputs);
  }

  int64_t table_bytes() const override { return int64_t(tiles_.capacity() * sizeof(Tile)); }

  void run(const Buffers& buffers, Range rows) const override {
    // Sources are premultiplied a stretch at a time, which is short if there are many.
    const int64_t most_sources = kBandRows * down_.width,
                  stretch = std::clamp<int64_t>(kHeldSteps / most_sources, 1, pixels_ / kStepPixels);
    auto* const held = reinterpret_cast<Step*>(
        scratch(most_sources * stretch * sizeof(Step) + kBandRows * pixels_ * sizeof(Pixel)));
    auto* const columns = reinterpret_cast<Pixel*>(held + most_sources * stretch);
    Band band;
    RowCursor row(plan_.output, rows.begin);
    for (int64_t index = rows.begin; index < rows.end; index += kBandRows) {
      band.sources.clear();
      for (int r = 0; r < kBandRows; ++r) {  // a short band repeats its last row
        describe(buffers, row, r, band);
        if (index + r + 1 < rows.end) row.advance(plan_.output);
      }
      for (const Tile& tile : tiles_) {
        for (int64_t x = tile.sources.begin; x < tile.sources.end; x += stretch * kStepPixels) {
          const Range some{x, std::min(x + stretch * kStepPixels, tile.sources.end)};
          // A last step goes back, so as not to pass the row.
          const int64_t whole = some.size() / kStepPixels, last = some.end - kStepPixels;
          join_rows(band, x, whole, held, columns + (x - tile.sources.begin));
          if (some.size() % kStepPixels)
            join_rows(band, last, 1, held, columns + (last - tile.sources.begin));
        }
        join_columns(columns, tile, band);
      }
    }
  }

 private:
  static constexpr int64_t kHeldSteps = (32 << 10) / sizeof(Step);

  struct Tile {
    Range outputs, sources;
  };

  struct Band {
    std::vector<const uint8_t*> sources;
    struct Tap {
      int64_t source;
      double weight;
    };
    struct Row {
      std::vector<Tap> taps;
      uint8_t* results;
    } rows[kBandRows];
  };

  void describe(const Buffers& buffers, const RowCursor& at, int index, Band& band) const {
    Band::Row& row = band.rows[index];
    row.taps.clear(), row.results = at.in<uint8_t>(buffers.output);
    auto& sources = band.sources;
    int64_t place = -1;
    down_.for_each_tap(at.height, [&](int64_t height, double weight) {
      const uint8_t* const source = buffers.input.row<uint8_t>(at.outer, at.depth, height);
      place = std::find(sources.begin() + (place + 1), sources.end(), source) - sources.begin();
      if (place == int64_t(sources.size())) sources.push_back(source);
      row.taps.push_back({place, weight});
    });
  }

  // The sums of a band's rows lie `pixels_` apart.
  void join_rows(const Band& band, int64_t x, int64_t steps, Step* held, Pixel* columns) const {
    for (size_t i = 0; i < band.sources.size(); ++i) {
      const uint8_t* const source = band.sources[i] + 4 * x;
      for (int64_t at = 0; at < steps * kLanes<int16_t>; at += 64) prefetch(source + at, 1024);
      for (int64_t step = 0; step < steps; ++step)
        premultiply(source + step * kLanes<int16_t>, held + i * steps + step);
    }
    for (int r = 0; r < kBandRows; ++r, columns += pixels_) {
      int64_t step = 0;
      for (; step + 2 <= steps; step += 2)
        sum_taps<2>(band.rows[r], held + step, steps, columns + step * kStepPixels);
      if (step < steps) sum_taps<1>(band.rows[r], held + step, steps, columns + step * kStepPixels);
    }
  }

  template <int Steps>
  static PYACL_INLINE void sum_taps(const Band::Row& row, const Step* held, int64_t pitch, Pixel* columns) {
    Vec<double> sums[4 * Steps] = {};
    for (const Band::Tap& tap : row.taps) {
      const Step* const steps = held + tap.source * pitch;
      PYACL_UNROLL
      for (int v = 0; v < 4 * Steps; ++v)
        sums[v] = fma(splat(tap.weight), steps[v / 4].vectors[v % 4], sums[v]);
    }
    PYACL_UNROLL
    for (int v = 0; v < 4 * Steps; ++v)
      store(reinterpret_cast<std::byte*>(columns) + v * kVectorBytes, sums[v]);
  }

  void join_columns(const Pixel* columns, const Tile& tile, const Band& band) const {
    const int32_t *const firsts = across_.first.data(), *const counts = across_.count.data();
    const double* const table = across_.weights.data();
    const int64_t width = across_.width, origin = tile.sources.begin, end = tile.outputs.end, pitch = pixels_;
    const Part zero{}, one = zero + 1, least = zero + kLeastAlpha;
    uint8_t* results[kBandRows];
    for (int r = 0; r < kBandRows; ++r) results[r] = band.rows[r].results;
    for (int64_t x = tile.outputs.begin; x < end; ++x) {
      const Pixel* const taps = columns + (firsts[x] - origin);
      const double* const weights = table + x * width;
      Part sums[kBandRows][kParts] = {};
      for (int64_t k = 0, count = counts[x]; k < count; ++k) {
        PYACL_UNROLL
        for (int i = 0; i < kBandRows * kParts; ++i) {
          Part& sum = sums[i / kParts][i % kParts];
          sum = multiply_add(taps[i / kParts * pitch + k].parts[i % kParts], weights[k], sum);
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

#ifdef PYACL_TARGET_NEON
  static PYACL_INLINE Part multiply_add(Part a, double weight, Part sum) {
    return vfmaq_n_f64(sum, a, weight);
  }
  static PYACL_INLINE void store_pixel(uint8_t* target, const Part* parts) {
    store_float(target, vcvt_high_f32_f64(vcvt_f32_f64(parts[0]), parts[1]));
  }
#else
  static PYACL_INLINE Part multiply_add(Part a, double weight, Part sum) {
    return _mm256_fmadd_pd(a, _mm256_set1_pd(weight), sum);
  }
  static PYACL_INLINE void store_pixel(uint8_t* target, const Part* parts) {
    const __m128i whole = _mm_cvtps_epi32(_mm_min_ps(_mm256_cvtpd_ps(parts[0]), _mm_set1_ps(255))),
                  words = _mm_packs_epi32(whole, whole);
    store(target, _mm_cvtsi128_si32(_mm_packus_epi16(words, words)));
  }
#endif

  const ScalePlan& plan_;
  const AxisTaps &down_, &across_;
  std::vector<Tile> tiles_;
  int64_t pixels_;
};

bool accepts(const ScalePlan& plan) {
  constexpr int kMostTaps = 2048;  // for the scratch to fit
  const AxisTaps &down = plan.axes[kHeight], &across = plan.axes[kWidth];
  const auto is_deep = [](const ScalePass& pass) { return pass.axis == kDepth; };
  return plan.alpha_channels == 4 && plan.input.inner == 4 && plan.input.dtype == DType::u8 &&
         plan.rounds_by_way_of_float() && plan.output.dtype == DType::u8 &&
         std::none_of(plan.passes.begin(), plan.passes.end(), is_deep) && !plan.has_constant_border() &&
         !across.wraps && across.size >= kStepPixels && std::max(down.width, across.width) <= kMostTaps;
}

}  // namespace

KernelTable<ScalePlan> staged_scale_kernels() {
  return {{"scale_rgba", accepts, [](const ScalePlan& plan) -> std::unique_ptr<Kernel> {
             return std::make_unique<RgbaScale>(plan);
           }}};
}

}  // namespace pyacl::cpu::PYACL_TARGET
