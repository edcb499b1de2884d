#include "cpu/common/cast.h"
#include "cpu/elementwise/elementwise.h"
#include "cpu/kernels.h"
#include "cpu/simd/halves.h"
#include "cpu/simd/rounding.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

// Calls `step(input, output)` on each `Lanes` elements; the last few pass through a copy. Cores find two
// plain streams by themselves: prefetching them costs a Zen 4 a quarter more time.
template <int Lanes, class From, class To, class Step>
PYACL_INLINE void for_each_vector(const void* input, void* output, int64_t count, const Step& step) {
  const From* from = static_cast<const From*>(input);
  To* to = static_cast<To*>(output);
  for (; count >= 4 * Lanes; count -= 4 * Lanes, from += 4 * Lanes, to += 4 * Lanes) {
    PYACL_UNROLL
    for (int j = 0; j < 4; ++j) step(from + j * Lanes, to + j * Lanes);
  }
  for (; count >= Lanes; count -= Lanes, from += Lanes, to += Lanes) step(from, to);
  if (count == 0) return;
  From items[Lanes] = {};
  To results[Lanes];
  copy_few<sizeof items / 2>(items, from, count * sizeof(From));
  step(items, results);
  copy_few<sizeof results / 2>(to, results, count * sizeof(To));
}

template <class T>
void floor_run(const ElementwisePlan&, Quants, const void* input, void* output, int64_t count) {
  if constexpr (std::is_same_v<T, BFloat16>) {
    // Each half of a 32-bit lane is a float32's upper half, and its floor loses no bit of that.
    for_each_vector<kLanes<T>, T, T>(input, output, count, [](const T* from, T* to) PYACL_INLINED {
      const auto pairs = load_as<Vec<uint32_t>>(from);
      store(to, as<uint32_t>(floor(as<float>(pairs << 16))) >> 16 |
                    as<uint32_t>(floor(as<float>(pairs & 0xffff0000))));
    });
  } else if constexpr (std::is_same_v<T, Half> && kIsArmv82) {
    for_each_vector<kLanes<T>, T, T>(input, output, count, [](const T* from, T* to) PYACL_INLINED {
      store(to, floor_halves(load_as<Halves>(from)));
    });
  } else if constexpr (std::is_same_v<T, Half>) {
    for_each_vector<kLanes<float>, T, T>(input, output, count, [](const T* from, T* to) PYACL_INLINED {
      store_float(to, floor(load_float(from)));
    });
  } else {
    for_each_vector<kLanes<T>, T, T>(
        input, output, count, [](const T* from, T* to) PYACL_INLINED { store(to, floor(load(from))); });
  }
}

void copy_run(const ElementwisePlan& plan, Quants, const void* input, void* output, int64_t count) {
  std::memmove(output, input, count * size_of(plan.input.dtype));
}

// for_each_vector, with `step(input, output, scales, zero points)`.
template <class From, class To, class Step>
PYACL_INLINE void for_each_quantized(Quants quants, const void* input, void* output, int64_t count,
                                     const Step& step) {
  for_each_vector<kLanes<float>, From, To>(input, output, count, [&](const From* from, To* to) PYACL_INLINED {
    step(from, to, load(quants.scales), load(quants.zero_points));
    quants = quants.from(kLanes<float>);
  });
}

template <class From, class To>
void quantize_run(const ElementwisePlan& plan, Quants quants, const void* input, void* output,
                  int64_t count) {
  const Rounding rounding = plan.rounding;
  const Vec<float> limit = splat(0x1p20f);  // past any level, and within int32
  const auto step = [&](const From* from, To* to, Vec<float> scale, Vec<int32_t> zero) PYACL_INLINED {
    const Vec<float> levels = load_float(from) / scale;
    const Vec<float> bounded = min(max(levels == levels ? levels : Vec<float>{}, -limit), limit);
    store_narrow(
        to, round_to_int(rounding == Rounding::half_even ? bounded : round_lanes(bounded, rounding)) + zero);
  };
  for_each_quantized<From, To>(quants, input, output, count, step);
}

template <class From, class To>
void dequantize_run(const ElementwisePlan&, Quants quants, const void* input, void* output, int64_t count) {
  const auto step = [](const From* from, To* to, Vec<float> scale, Vec<int32_t> zero) PYACL_INLINED {
    const Vec<int32_t> levels = load_wide<int32_t>(from) - zero;
    if constexpr (std::is_same_v<To, double>) {
      Vec<int32_t, kLanes<double>> halves[2];
      Vec<float, kLanes<double>> scales[2];
      store(halves, levels), store(scales, scale);
      store(to, to_double(halves[0]) * to_double(scales[0]));
      store(to + kLanes<double>, to_double(halves[1]) * to_double(scales[1]));
    } else {
      store_float(to, convert<float>(levels) * scale);
    }
  };
  for_each_quantized<From, To>(quants, input, output, count, step);
}

// Any other dtype is rounded to float32 first, a span at a time.
template <class To>
void quantize_any_run(const ElementwisePlan& plan, Quants quants, const void* input, void* output,
                      int64_t count) {
  constexpr int64_t kChunk = 1024;
  for (int64_t first = 0; first < count; first += kChunk) {
    float singles[kChunk];
    const int64_t some = std::min(kChunk, count - first);
    cast(plan.input.dtype, static_cast<const std::byte*>(input) + first * size_of(plan.input.dtype),
         DType::f32, reinterpret_cast<std::byte*>(singles), some);
    quantize_run<float, To>(plan, quants.from(first), singles, static_cast<To*>(output) + first, some);
  }
}

bool is_narrow_float(DType dtype) { return is_float(dtype) && dtype != DType::f64; }

template <class Body>
ElementwiseRun with_narrow_float(DType dtype, const Body& body) {
  return dtype == DType::f16    ? body(Tag<Half>{})
         : dtype == DType::bf16 ? body(Tag<BFloat16>{})
                                : body(Tag<float>{});
}

KernelPtr configure_floor(const ElementwisePlan& plan) {
  const DType dtype = plan.input.dtype;
  ElementwiseRun run = is_float(dtype) ? floor_run<double> : copy_run;
  if (is_narrow_float(dtype))
    run = with_narrow_float(dtype, [](auto tag) { return floor_run<typename decltype(tag)::type>; });
  return elementwise_kernel(plan, run, 0.03 * size_of(dtype));
}

KernelPtr configure_quantization(const ElementwisePlan& plan) {
  const bool quantizes = plan.operation == Elementwise::quantize;
  const DType real = quantizes ? plan.input.dtype : plan.output.dtype;
  const ElementwiseRun run =
      with_quantized_type(quantizes ? plan.output.dtype : plan.input.dtype, [&](auto stored) {
        using Stored = typename decltype(stored)::type;
        if (!is_narrow_float(real))
          return quantizes ? quantize_any_run<Stored> : dequantize_run<Stored, double>;
        return with_narrow_float(real, [&](auto tag) {
          using Real = typename decltype(tag)::type;
          return quantizes ? quantize_run<Real, Stored> : dequantize_run<Stored, Real>;
        });
      });
  return elementwise_kernel(plan, run, 0.15);
}

}  // namespace

KernelPtr elementwise(const ElementwisePlan& plan) {
  return plan.operation == Elementwise::floor ? configure_floor(plan) : configure_quantization(plan);
}

}  // namespace pyacl::cpu::PYACL_TARGET
