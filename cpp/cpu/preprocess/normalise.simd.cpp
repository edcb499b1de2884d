// Preprocess's conversion of scaled pixels. A unit is a row.
//
// A block of kLanes<float> pixels makes one output vector per channel. A ShuffleTable gathers each into
// 32-bit lanes, which swaps channels and changes the layout on the way. From RGB bytes:
//
//   r0 g0 b0 r1 g1 b1 r2 ...  ->  r0 r1 r2 r3 | g0 g1 g2 g3 | b0 b1 b2 b3    to planes
//                             ->  b0 g0 r0 b1 | g1 r1 b2 g2 | r2 b3 g3 r3    to pixels, swapped
#include "cpu/common/shuffle_table.h"
#include "cpu/kernels.h"
#include "cpu/preprocess/preprocess.h"
#include "plan/preprocess.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

constexpr int kBlock = kLanes<float>;
constexpr int kLinePixels = 16;  // as float32, they fill a cache line

// Ways to the plan's result. The quicker two serve uint8 input, where trying all its values proves them
// equal.
enum class Route {
  affine,      // one fused multiply-add
  reciprocal,  // each division as a product, corrected once by its exact remainder
  literal,
};

struct Divisor {
  Vec<float> value, reciprocal;

  explicit Divisor(Vec<float> divisor) : value(divisor), reciprocal(1 / divisor) {}

  template <Route Way>
  PYACL_INLINE Vec<float> divide(Vec<float> dividend) const {
    if (Way == Route::literal) return dividend / value;
    const Vec<float> estimate = dividend * reciprocal;
    return fma(fma(-estimate, value, dividend), reciprocal, estimate);
  }
};

// PreprocessPlan's arithmetic for the lanes of one output vector.
struct Normaliser {
  Vec<float> rescale, mean;
  Divisor std, level;
  Vec<float> gain, bias;
  int32_t zero_point;

  Normaliser(const PreprocessPlan& plan, Vec<float> means, Vec<float> deviations)
      : rescale(splat(plan.rescale)),
        mean(means),
        std(deviations),
        level(splat(plan.quant.scale)),
        gain(rescale / deviations / level.value),
        bias(-means / deviations / level.value),
        zero_point(plan.quant.zero_point) {}

  template <Route Way, class To>
  PYACL_INLINE void store_result(To* target, Vec<float> values) const {
    constexpr bool is_affine = Way == Route::affine;
    Vec<float> result = is_affine ? fma(values, gain, bias) : std.divide<Way>(values * rescale - mean);
    if constexpr (std::is_integral_v<To>) {
      if (!is_affine) result = level.divide<Way>(result);
      const Vec<float> limit = splat(0x1p20f);
      if (Way == Route::literal) result = min(max(result == result ? result : Vec<float>{}, -limit), limit);
      store_narrow(target, as<int32_t>(as<uint32_t>(round_to_int(result)) + uint32_t(zero_point)));
    } else {
      store_float(target, result);
    }
  }

  // With `one_channel` all lanes are alike, so each can try another value.
  template <Route Way, class To>
  bool is_exact_for_bytes(bool one_channel) const {
    for (int byte = 0; byte < 256; byte += one_channel ? kBlock : 1) {
      const Vec<float> values = float(byte) + (one_channel ? convert<float>(iota<int32_t>()) : Vec<float>{});
      To quick[kBlock], literal[kBlock];
      store_result<Way>(quick, values);
      store_result<Route::literal>(literal, values);
      if (std::memcmp(quick, literal, sizeof quick) != 0) return false;
    }
    return true;
  }
};

// From elements of `dtype` in the low end of each lane.
PYACL_INLINE Vec<float> to_float(Vec<uint32_t> bits, DType dtype) {
  switch (dtype) {
    case DType::f32: return as<float>(bits);
    case DType::bf16: return as<float>(bits << 16);
    case DType::f16: {
      uint16_t halves[kBlock];
      store_narrow(halves, as<int32_t>(bits));
      return load_float(reinterpret_cast<const Half*>(halves));
    }
    case DType::i8: return convert<float>(as<int32_t>(bits << 24) >> 24);
    case DType::i16: return convert<float>(as<int32_t>(bits << 16) >> 16);
    default: return convert<float>(as<int32_t>(bits));
  }
}

// The pixel within a block, and the output channel, of each lane of the block's vectors.
struct BlockLayout {
  int64_t channels;
  bool planar;

  explicit BlockLayout(const ConversionPlan& plan)
      : channels(int64_t(plan.batch.channels.size())), planar(plan.output.inner == 1) {}

  int64_t pixel(int64_t lane) const { return planar ? lane % kBlock : lane / channels; }
  int64_t channel(int64_t lane) const { return planar ? lane / kBlock : lane % channels; }
};

ShuffleTable block_table(const ConversionPlan& plan) {
  const BlockLayout layout(plan);
  const int64_t plane_length = plan.input.outer > 1 ? plan.input.row_length() : 1;
  std::vector<int32_t> indices(layout.channels * kBlock);
  for (int64_t lane = 0; lane < int64_t(indices.size()); ++lane) {
    const int64_t source = plan.batch.channels[layout.channel(lane)].source;
    indices[lane] = int32_t(source * plane_length + layout.pixel(lane) * plan.input.inner);
  }
  return {{{{0, int64_t(indices.size())}, kMaxExtent}},
          {sizeof(float), size_of(plan.input.dtype), 1, nullptr, indices.data()}};
}

std::vector<Normaliser> normalisers(const ConversionPlan& plan) {
  const BlockLayout layout(plan);
  std::vector<Normaliser> result;
  for (int64_t vector = 0; vector < layout.channels; ++vector) {
    Vec<float> mean{}, std{};
    for (int lane = 0; lane < kBlock; ++lane) {
      const OutputChannel& channel = plan.batch.channels[layout.channel(vector * kBlock + lane)];
      mean[lane] = channel.mean;
      std[lane] = channel.std;
    }
    result.emplace_back(plan.batch, mean, std);
  }
  return result;
}

class Conversion : public Kernel {
 public:
  explicit Conversion(const ConversionPlan& plan)
      : plan_(plan), table_(block_table(plan)), normalisers_(normalisers(plan)) {
    units = plan.output.size[kHeight];
    with_type(plan.output.dtype, [&](auto tag) {
      using To = typename decltype(tag)::type;
      if constexpr (sizeof(To) <= 2 || std::is_same_v<To, float>) convert_ = quickest<To>();
    });
  }

  void run(const Buffers& buffers, Range rows) const override { (this->*convert_)(buffers, rows); }

  int64_t table_bytes() const override {
    return table_.table_bytes() + int64_t(normalisers_.size() * sizeof(Normaliser));
  }

 private:
  using Converter = void (Conversion::*)(const Buffers&, Range) const;

  template <class To>
  Converter quickest() const {
    bool affine = plan_.input.dtype == DType::u8, reciprocal = affine;
    const bool planar = plan_.output.inner == 1;
    for (const Normaliser& each : normalisers_)
      affine = affine && each.is_exact_for_bytes<Route::affine, To>(planar);
    if (affine && table_.loads() == 1) return &Conversion::convert_rows<To, Route::affine, true>;
    if (affine) return &Conversion::convert_rows<To, Route::affine>;
    for (const Normaliser& each : normalisers_)
      reciprocal = reciprocal && each.is_exact_for_bytes<Route::reciprocal, To>(planar);
    return reciprocal && table_.loads() == 1 ? &Conversion::convert_rows<To, Route::reciprocal, true>
                                             : &Conversion::convert_rows<To, Route::literal>;
  }

  template <class To, Route Way, bool HasOneLoad = false>
  void convert_rows(const Buffers& buffers, Range rows) const {
    const DType dtype = Way != Route::literal ? DType::u8 : plan_.input.dtype;
    const int64_t width = plan_.output.size[kWidth], inner = plan_.output.inner;
    const int64_t pixel_bytes = plan_.input.inner * size_of(dtype), loads = HasOneLoad ? 1 : table_.loads();
    const int64_t ahead = ceil_div(1024, plan_.output.row_bytes()) * buffers.output.row_stride;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const std::byte* source = buffers.input.row<std::byte>(0, 0, row);
      for (int64_t vector = 0; vector < int64_t(normalisers_.size()); ++vector) {
        const Normaliser normaliser = normalisers_[vector];
        const Vec<uint8_t> picks = table_.picks(vector * loads);
        int64_t windows[kGroups];
        std::copy_n(table_.windows(vector * loads), kGroups, windows);
        const auto gather = [&](const std::byte* block) PYACL_INLINED {
          Vec<uint8_t> lanes = lookup_groups(load_groups(block, windows), picks);
          for (int64_t load = vector * loads + 1; load < (vector + 1) * loads; ++load)
            lanes |= lookup_groups(load_groups(block, table_.windows(load)), table_.picks(load));
          return lanes;
        };
        const auto write = [&](To* target, int64_t pixel) PYACL_INLINED {
          const Vec<float> values = to_float(as<uint32_t>(gather(source + pixel * pixel_bytes)), dtype);
          normaliser.store_result<Way>(target, values);
        };
        const int64_t skipped = inner == 1 ? 0 : vector * kBlock;
        To* const target = buffers.output.row<To>(inner == 1 ? vector : 0, 0, row) + skipped;
        if (width >= kBlock) {
          int64_t pixel = 0;
          for (; pixel + kLinePixels <= width; pixel += kLinePixels) {
            prefetch(target + pixel * inner, ahead);
            PYACL_UNROLL
            for (int k = 0; k < kLinePixels; k += kBlock) write(target + (pixel + k) * inner, pixel + k);
          }
          for (; pixel < width; pixel += kBlock) {
            const int64_t start = std::min(pixel, width - kBlock);
            write(target + start * inner, start);
          }
        } else if (skipped < width * inner) {
          To padded[kBlock];
          write(padded, 0);
          std::copy_n(padded, std::min<int64_t>(kBlock, width * inner - skipped), target);
        }
      }
    }
  }

  const ConversionPlan& plan_;
  ShuffleTable table_;
  std::vector<Normaliser> normalisers_;
  Converter convert_ = nullptr;
};

}  // namespace

KernelPtr conversion(const ConversionPlan& plan) {
  if (!fits_float32(plan.input.dtype) || !fits_float32(plan.output.dtype) || !has_few_channels(plan))
    return nullptr;
  if (plan.batch.keeps_elements() && channel_step(plan.batch)) return nullptr;  // a copy is quicker
  return std::make_unique<Conversion>(plan);
}

}  // namespace pyacl::cpu::PYACL_TARGET
