// Casts pass through a hub: int64 between wide integers, and otherwise float32 or float64.
#include "cpu/common/cast.h"

#include "cpu/scale/real/elements.h"
#include "cpu/simd/rounding.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

// Compilers vectorise a plain loop of a fixed length.
constexpr int kBlock = 64;

using Step = void (*)(const void* source, void* target, int64_t blocks);

template <class From, class Hub>
void to_hub(const void* source, void* target, int64_t blocks) {
  const From* __restrict from = static_cast<const From*>(source);
  Hub* __restrict to = static_cast<Hub*>(target);
  for (; blocks > 0; --blocks, from += kBlock, to += kBlock) {
    prefetch_span<kBlock * sizeof(From)>(from, tuning::kPrefetchFar);
    if constexpr (std::is_floating_point_v<Hub> && sizeof(From) <= sizeof(Hub) && (sizeof(From) > 1) &&
                  !(sizeof(Hub) == 4 && sizeof(From) == 4)) {
      for (int i = 0; i < kBlock; i += kLanes<Hub>) store(to + i, real::load_real<From, Hub>(from + i));
    } else {
      constexpr bool saturates = std::is_same_v<From, uint64_t> && std::is_integral_v<Hub>;
      PYACL_INDEPENDENT
      for (int i = 0; i < kBlock; ++i)
        to[i] = Hub(saturates ? std::min<From>(from[i], From(INT64_MAX)) : from[i]);
    }
  }
}

// Towards zero, with the last bit set if that loses any: a second rounding is then as good as the only one.
PYACL_INLINE Vec<float, kLanes<double>> to_odd_float(Vec<double> v) {
  constexpr uint64_t kLost = (uint64_t{1} << 29) - 1;
  const Vec<uint64_t> bits = as<uint64_t>(v);
  return convert<float>(as<double>((bits | ((bits & kLost) + kLost)) & ~kLost));
}

template <class Hub, class To>
void from_hub(const void* source, void* target, int64_t blocks) {
  const Hub* __restrict from = static_cast<const Hub*>(source);
  To* __restrict to = static_cast<To*>(target);
  for (; blocks > 0; --blocks, from += kBlock, to += kBlock) {
    if constexpr (std::is_integral_v<Hub>) {
      constexpr auto lowest = Hub(std::numeric_limits<To>::min()),
                     highest = sizeof(To) == 8 ? INT64_MAX : Hub(std::numeric_limits<To>::max());
      PYACL_INDEPENDENT
      for (int i = 0; i < kBlock; ++i) to[i] = To(std::min(std::max(from[i], lowest), highest));
    } else {
      for (int i = 0; i < kBlock; i += kLanes<Hub>) {
        const Vec<Hub> v = load(from + i);
        if constexpr (sizeof(Hub) == 4 && std::is_integral_v<To>) {
          store_float(to + i, min(max(v == v ? v : Vec<Hub>{}, splat(-0x1p20f)), splat(0x1p20f)));
        } else if constexpr (sizeof(Hub) == 8 && is_half_v<To>) {
          store_half_vector(to + i, to_odd_float(v));
        } else {
          real::store_real(to + i, std::is_integral_v<To> ? (v == v ? v : Vec<Hub>{}) : v);
        }
      }
    }
  }
}

template <class Hub>
Step step_to(DType dtype) {
  return with_type(dtype, [](auto tag) -> Step {
    using T = typename decltype(tag)::type;
    if constexpr (!std::is_same_v<T, Hub> && (std::is_integral_v<T> || !std::is_integral_v<Hub>))
      return to_hub<T, Hub>;
    return nullptr;
  });
}

template <class Hub>
Step step_from(DType dtype) {
  return with_type(dtype, [](auto tag) -> Step {
    using T = typename decltype(tag)::type;
    if constexpr (!std::is_same_v<T, Hub> && (std::is_integral_v<T> || !std::is_integral_v<Hub>) &&
                  (sizeof(Hub) == 8 || sizeof(T) <= 2))
      return from_hub<Hub, T>;
    return nullptr;
  });
}

std::pair<Step, Step> steps_between(DType from, DType to) {
  if (to == DType::f32) return {step_to<float>(from), nullptr};
  if (fits_float32(from) && size_of(to) <= 2) return {step_to<float>(from), step_from<float>(to)};
  if (is_float(from) || is_float(to)) return {step_to<double>(from), step_from<double>(to)};
  return {step_to<int64_t>(from), step_from<int64_t>(to)};
}

// For less than a block. GCC makes a string instruction of such a memcpy, which is slow to start.
void copy_few_vectors(std::byte* target, const std::byte* source, int64_t bytes) {
  if (bytes < kVectorBytes) return copy_few<kVectorBytes / 2>(target, source, bytes);
  for (int64_t next = 0; next < bytes; next += kVectorBytes) {
    const int64_t at = std::min(next, bytes - kVectorBytes);
    store(target + at, load_as<Vec<uint8_t>>(source + at));
  }
}

}  // namespace

void cast(DType from, const std::byte* source, DType to, std::byte* target, int64_t count) {
  const int from_size = size_of(from), to_size = size_of(to);
  if (from == to) return void(std::memcpy(target, source, count * to_size));
  const auto [first, second] = steps_between(from, to);
  constexpr int64_t kChunk = 8 * kBlock;
  alignas(64) std::byte hub[kChunk * 8];
  const auto run = [&, first = first, second = second](const void* input, void* output, int64_t blocks) {
    if (!first || !second) return (first ? first : second)(input, output, blocks);
    first(input, hub, blocks), second(hub, output, blocks);
  };
  if (count < kBlock) {
    alignas(64) std::byte items[kBlock * 8], results[kBlock * 8];
#pragma GCC unroll 32
    for (int at = 0; at < kBlock * 8; at += kVectorBytes) store(items + at, Vec<uint8_t>{});
    copy_few_vectors(items, source, count * from_size);
    run(items, results, 1);
    return copy_few_vectors(target, results, count * to_size);
  }
  // The last block overlaps the one before.
  for (int64_t done = 0; done < count;) {
    const int64_t at = std::min(done, count - kBlock), blocks = std::min(count - at, kChunk) / kBlock;
    run(source + at * from_size, target + at * to_size, blocks);
    done = at + blocks * kBlock;
  }
}

}  // namespace pyacl::cpu::PYACL_TARGET
