// Preprocess's conversion of scaled pixels. A unit is a row.
//
// A block of kLanes<float> pixels makes one output vector per channel. A ShuffleTable gathers each into
// 32-bit lanes, which swaps channels and changes the layout on the way. From RGB bytes:
//
//   r0 g0 b0 r1 g1 b1 r2 ...  ->  r0 r1 r2 r3 | g0 g1 g2 g3 | b0 b1 b2 b3    to planes
//                             ->  b0 g0 r0 b1 | g1 r1 b2 g2 | r2 b3 g3 r3    to pixels, swapped
#include <functional>

#include "cpu/kernels/shuffle_table.h"
#include "cpu/targets.h"
#include "plan/preprocess.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

constexpr int kBlock = kLanes<float>;

struct Divisor {
  Vec<float> value, reciprocal;

  explicit Divisor(Vec<float> divisor) : value(divisor), reciprocal(1 / divisor) {}

  // One correction by the exact remainder rounds as a division does, bar extremes, and takes less time.
  template <bool Quick>
  PYACL_INLINE Vec<float> divide(Vec<float> dividend) const {
    if (!Quick) return dividend / value;
    const Vec<float> estimate = dividend * reciprocal;
    return fma(fma(-estimate, value, dividend), reciprocal, estimate);
  }
};

// PreprocessPlan's arithmetic for the lanes of one output vector, up to the rounding.
struct Normaliser {
  Vec<float> rescale, mean;
  Divisor std, level;

  template <class To, bool Quick>
  PYACL_INLINE Vec<float> apply(Vec<float> values) const {
    const Vec<float> normalised = std.divide<Quick>(values * rescale - mean);
    return std::is_integral_v<To> ? level.divide<Quick>(normalised) : normalised;
  }

  template <class To>
  bool is_quick_for_bytes() const {
    for (int byte = 0; byte < 256; ++byte) {
      const Vec<float> values = splat(float(byte));
      if (any(apply<To, true>(values) != apply<To, false>(values))) return false;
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

template <class To>
PYACL_INLINE void store_result(To* target, Vec<float> values, int32_t zero_point) {
  if constexpr (std::is_integral_v<To>) {
    const Vec<float> limit = splat(0x1p20f), numbers = values == values ? values : Vec<float>{};
    store_narrow(target, round_to_int(min(max(numbers, -limit), limit)) + zero_point);
  } else {
    store_float(target, values);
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
    result.push_back({splat(plan.batch.rescale), mean, Divisor(std), Divisor(splat(plan.batch.quant.scale))});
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
      if constexpr (sizeof(To) <= 2 || std::is_same_v<To, float>) {
        const bool plain = plan.input.dtype == DType::u8 && table_.loads() == 1 &&
                           std::all_of(normalisers_.begin(), normalisers_.end(),
                                       std::mem_fn(&Normaliser::is_quick_for_bytes<To>));
        convert_ = plain ? &Conversion::convert_rows<To, true> : &Conversion::convert_rows<To, false>;
      }
    });
  }

  void run(const Buffers& buffers, Range rows) const override { (this->*convert_)(buffers, rows); }

  int64_t table_bytes() const override {
    return table_.table_bytes() + int64_t(normalisers_.size() * sizeof(Normaliser));
  }

 private:
  // `Plain` is the usual case: bytes, gathered in one step and divided the quick way.
  template <class To, bool Plain>
  void convert_rows(const Buffers& buffers, Range rows) const {
    const DType dtype = Plain ? DType::u8 : plan_.input.dtype;
    const int64_t width = plan_.output.size[kWidth], inner = plan_.output.inner;
    const int64_t pixel_bytes = plan_.input.inner * size_of(dtype), loads = Plain ? 1 : table_.loads();
    const int32_t zero_point = plan_.batch.quant.zero_point;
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
          store_result(target, normaliser.apply<To, Plain>(values), zero_point);
        };
        const int64_t skipped = inner == 1 ? 0 : vector * kBlock;
        To* const target = buffers.output.row<To>(inner == 1 ? vector : 0, 0, row) + skipped;
        if (width >= kBlock) {
          for (int64_t pixel = 0; pixel < width - kBlock; pixel += kBlock)
            write(target + pixel * inner, pixel);
          write(target + (width - kBlock) * inner, width - kBlock);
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
  void (Conversion::*convert_)(const Buffers&, Range) const = nullptr;
};

bool accepts(const ConversionPlan& plan) {
  const auto fits_float = [](DType dtype) { return size_of(dtype) <= 2 || dtype == DType::f32; };
  return fits_float(plan.input.dtype) && fits_float(plan.output.dtype) && plan.batch.channels.size() <= 4096;
}

}  // namespace

KernelTable<ConversionPlan> conversion_kernels() {
  return {{"preprocess", accepts, [](const ConversionPlan& plan) -> std::unique_ptr<Kernel> {
             return std::make_unique<Conversion>(plan);
           }}};
}

}  // namespace pyacl::cpu::PYACL_TARGET
