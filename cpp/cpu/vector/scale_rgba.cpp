// Bytes with straight alpha, in one pass. With rounded weights, sums down the height are exact in int32 and
// those along the width in float64, so the bits are those of the staged scale. A unit is a row.
#include "cpu/simd/doubles.h"
#include "cpu/targets.h"
#include "cpu/vector/scale_fixed/products.h"
#include "plan/picture.h"
#include "plan/scale.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

using fixed::Bytes;
using fixed::Ints;
using fixed::Words;

constexpr int kVectorPixels = kLanes<int16_t> / 4;
constexpr int64_t kTilePixels = 512;

// A pixel's channels, in one vector or in two.
constexpr int kPartLanes = std::min(kLanes<double>, 4), kParts = 4 / kPartLanes;
using Part = Vec<double, kPartLanes>;
struct Pixel {
  Part parts[kParts];
};

// Three colours take their alpha, and alpha takes from a second vector.
constexpr int multiplier_byte(int byte, int bytes) {
  return byte % 8 < 6 ? byte / 8 * 8 + 6 + byte % 2 : bytes + byte;
}
constexpr int alpha_lane(int, int lanes) { return lanes - 1; }
constexpr int one_for_alpha(int lane, int lanes) { return lane + 1 < lanes ? lanes - 1 : lanes + lane; }

// Less 32768.
PYACL_INLINE Words premultiplied(const uint8_t* pixels) {
  const Vec<uint16_t> levels = load_wide<uint16_t>(pixels);
  const auto factors =
      as<uint16_t>(shuffle<multiplier_byte>(Bytes(levels), Bytes{})) | as<uint16_t>(splat(uint64_t{1} << 48));
  return Words((levels * factors) ^ 0x8000);
}

class RgbaScale : public Kernel {
 public:
  explicit RgbaScale(const ScalePlan& plan)
      : plan_(plan), down_(plan.axes[kHeight]), across_(plan.axes[kWidth]) {
    const int64_t room = std::max<int64_t>(kTilePixels, 4 * across_.width);
    for (int64_t x = 0; x < across_.outputs; ++x) {
      const Range taps{across_.first[x], int64_t{across_.first[x]} + across_.count[x]};
      if (tiles_.empty() || taps.begin < tiles_.back().sources.begin ||
          taps.end > tiles_.back().sources.begin + room)
        tiles_.push_back({{x, x}, taps});
      Tile& tile = tiles_.back();
      tile.outputs.end = x + 1, tile.sources.end = std::max(tile.sources.end, taps.end);
    }
    for (Tile& tile : tiles_) {
      tile.sources.begin =
          std::max<int64_t>(std::min(tile.sources.begin, tile.sources.end - kVectorPixels), 0);
      tile.sources.end = std::max<int64_t>(tile.sources.end, kVectorPixels);
    }
    pixels_ = room + kVectorPixels;
    units = plan.output.rows();
    unit_nanoseconds = 0.2 * double(across_.size * (down_.width + 2)) + 2 * double(across_.outputs);
  }

  int64_t table_bytes() const override { return int64_t(tiles_.size() * sizeof(Tile)); }

  void run(const Buffers& buffers, Range rows) const override {
    const int64_t most_pairs = ceil_div(down_.width, 2);
    auto* const columns =
        reinterpret_cast<Pixel*>(scratch(pixels_ * sizeof(Pixel) + most_pairs * sizeof(Pair)));
    auto* const pairs = reinterpret_cast<Pair*>(columns + pixels_);
    const auto one = double(1 << down_.weight_bits);
    RowCursor row(plan_.output, rows.begin);
    for (int64_t index = rows.begin; index < rows.end; ++index, row.advance(plan_.output)) {
      int64_t count = 0, total = 0;
      down_.for_each_tap(row.height, [&](int64_t height, double real) {
        const auto weight = int16_t(real * one);
        const uint8_t* const source = buffers.input.row<uint8_t>(row.outer, row.depth, height);
        Pair& pair = pairs[count / 2];
        pair = count++ % 2 ? Pair{pair.first, source, pair.weights | uint32_t(uint16_t(weight)) << 16}
                           : Pair{source, source, uint16_t(weight)};
        total += weight;
      });
      for (const Tile& tile : tiles_) {
        join_rows(pairs, pairs + (count + 1) / 2, tile.sources, 32768 * double(total), columns);
        join_columns(columns, tile, 1 / one, row.in<uint8_t>(buffers.output));
      }
    }
  }

 private:
  struct Tile {
    Range outputs, sources;
  };

  struct Pair {
    const uint8_t *first, *second;
    uint32_t weights;
  };

  static void join_rows(const Pair* begin, const Pair* end, Range sources, double offset, Pixel* columns) {
    for (int64_t next = sources.begin; next < sources.end; next += kVectorPixels) {
      const int64_t x = std::min(next, sources.end - kVectorPixels);
      Ints sums[2] = {};
      for (const Pair* pair = begin; pair != end; ++pair) {
        prefetch(pair->first, 4 * x + 1024), prefetch(pair->second, 4 * x + 1024);
        const auto taps =
            fixed::pair_up(premultiplied(pair->first + 4 * x), premultiplied(pair->second + 4 * x));
        const auto weights = fixed::word_weights(&pair->weights);
        sums[0] = fixed::dot<0>(sums[0], taps, weights), sums[1] = fixed::dot<1>(sums[1], taps, weights);
      }
      Pixel* const targets = columns + (x - sources.begin);
      PYACL_UNROLL
      for (int pixel = 0; pixel < kVectorPixels; ++pixel) {
        PYACL_UNROLL
        for (int part = 0; part < kParts; ++part)
          targets[pixel].parts[part] = real_part(sums[pixel % 2], pixel / 2 * kParts + part) + offset;
      }
    }
  }

  static PYACL_INLINE Part real_part(Ints sums, int index) {
    const auto whole =
        load_as<Vec<int32_t, kPartLanes>>(reinterpret_cast<const int32_t*>(&sums) + index * kPartLanes);
#ifdef PYACL_TARGET_NEON
    return to_double(whole);
#else
    return _mm256_cvtepi32_pd(__m128i(whole));
#endif
  }

  void join_columns(const Pixel* columns, const Tile& tile, double unit, uint8_t* results) const {
    const int32_t *const firsts = across_.first.data(), *const counts = across_.count.data();
    const double* const table = across_.weights.data();
    const int64_t width = across_.width, origin = tile.sources.begin, end = tile.outputs.end;
    const Part zero{}, least = zero + kLeastAlpha / unit, alpha_divisor = zero + 1 / unit;
    for (int64_t x = tile.outputs.begin; x < end; ++x) {
      const Pixel* const taps = columns + (firsts[x] - origin);
      const double* const weights = table + x * width;
      Pixel even{}, odd{};
      const auto add = [&](Pixel& sum, int64_t k) PYACL_INLINED {
        PYACL_UNROLL
        for (int part = 0; part < kParts; ++part)
          sum.parts[part] = multiply_add(taps[k].parts[part], weights[k], sum.parts[part]);
      };
      int64_t k = counts[x];
      for (; k > 1; k -= 2) add(even, k - 1), add(odd, k - 2);
      if (k) add(even, 0);
      Part sums[kParts];
      PYACL_UNROLL
      for (int part = 0; part < kParts; ++part) sums[part] = even.parts[part] + odd.parts[part];
      const Part last = sums[kParts - 1], alpha = shuffle<alpha_lane>(last, last);
      PYACL_UNROLL
      for (int part = 0; part < kParts; ++part) {
        const Part divisor = part + 1 < kParts ? alpha : shuffle<one_for_alpha>(last, alpha_divisor);
        sums[part] = alpha > least ? sums[part] / divisor : zero;
      }
      store_pixel(results + 4 * x, sums);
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
  const AxisTaps &down = plan.axes[kHeight], &across = plan.axes[kWidth];
  return plan.alpha_channels == 4 && plan.input.inner == 4 && down.weight_bits && across.weight_bits &&
         !plan.has_constant_border() && !across.wraps && across.size >= kVectorPixels;
}

}  // namespace

KernelTable<ScalePlan> staged_scale_kernels() {
  return {{"scale_rgba", accepts, [](const ScalePlan& plan) -> std::unique_ptr<Kernel> {
             return std::make_unique<RgbaScale>(plan);
           }}};
}

}  // namespace pyacl::cpu::PYACL_TARGET
