#include "bindings/cpython/strided_copy.h"

#include <algorithm>
#include <cstring>

#include "bindings/cpython/gil.h"
#include "core/error.h"
#include "cpu/runtime/thread_pool.h"

namespace pyacl::bindings {
namespace {

constexpr int64_t kMostChannels = 4, kRunPixels = 4096;

struct Dimension {
  int64_t size = 1, target_stride = 0, source_stride = 0;
};

using CopyRun = void (*)(std::byte* target, const std::byte* source, Dimension pixels, Dimension channels);

template <int kItem, int kChannels>
void copy_pixels(std::byte* target, const std::byte* source, Dimension pixels, Dimension channels) {
  for (int64_t i = 0; i < pixels.size; ++i) {
    std::byte* to = target + i * pixels.target_stride;
    const std::byte* from = source + i * pixels.source_stride;
#pragma GCC unroll 4
    for (int c = 0; c < kChannels; ++c) {
      std::memcpy(to + c * channels.target_stride, from + c * channels.source_stride, kItem);
    }
  }
}

void copy_dense(std::byte* target, const std::byte* source, Dimension pixels, Dimension) {
  std::memcpy(target, source, size_t(pixels.size * pixels.source_stride));
}

template <int kItem>
constexpr CopyRun kByChannels[] = {copy_pixels<kItem, 1>, copy_pixels<kItem, 2>, copy_pixels<kItem, 3>,
                                   copy_pixels<kItem, 4>};

CopyRun choose_copy(int64_t item, Dimension pixels, Dimension channels) {
  if (channels.size == 1 && pixels.source_stride == item && pixels.target_stride == item) return copy_dense;
  switch (item) {
    case 1: return kByChannels<1>[channels.size - 1];
    case 2: return kByChannels<2>[channels.size - 1];
    case 4: return kByChannels<4>[channels.size - 1];
    case 8: return kByChannels<8>[channels.size - 1];
    default: fail<TypeError>("cannot copy items of ", item, " bytes");
  }
}

// The axes, with those of one element dropped and neighbours merged where the strides allow.
std::vector<Dimension> dimensions_of(const NdArray& target, const NdArray& source) {
  std::vector<Dimension> dimensions(2);
  for (int axis = 0; axis < source.ndim; ++axis) {
    const Dimension next{source.shape[axis], target.strides[axis], source.strides[axis]};
    Dimension& last = dimensions.back();
    if (next.size == 1) continue;
    if (last.target_stride == next.target_stride * next.size &&
        last.source_stride == next.source_stride * next.size) {
      last = {last.size * next.size, next.target_stride, next.source_stride};
    } else {
      dimensions.push_back(next);
    }
  }
  return dimensions;
}

}  // namespace

void copy_strided(const NdArray& target, const NdArray& source) {
  if (std::count(source.shape, source.shape + source.ndim, 0) != 0) return;
  std::vector<Dimension> outer = dimensions_of(target, source);
  if (outer.back().size > kMostChannels) outer.emplace_back();
  const Dimension channels = outer.end()[-1], pixels = outer.end()[-2];
  outer.resize(outer.size() - 2);
  const CopyRun copy = choose_copy(source.dtype->item_size, pixels, channels);

  const int64_t runs_per_row = ceil_div(pixels.size, kRunPixels);
  int64_t runs = runs_per_row;
  for (const Dimension& dimension : outer) runs *= dimension.size;

  const auto copy_runs = [&, target_data = target.data, source_data = source.data](Range range) {
    for (int64_t run = range.begin; run < range.end; ++run) {
      const int64_t first = run % runs_per_row * kRunPixels;
      std::byte* to = target_data + first * pixels.target_stride;
      const std::byte* from = source_data + first * pixels.source_stride;
      int64_t row = run / runs_per_row;
      for (auto dimension = outer.rbegin(); row != 0; row /= dimension->size, ++dimension) {
        to += row % dimension->size * dimension->target_stride;
        from += row % dimension->size * dimension->source_stride;
      }
      copy(to, from, {std::min(kRunPixels, pixels.size - first), pixels.target_stride, pixels.source_stride},
           channels);
    }
  };
  const double run_nanoseconds = 10 + 0.4 * double(std::min(pixels.size, kRunPixels) * channels.size);
  without_gil([&] { cpu::parallel_for(runs, run_nanoseconds, copy_runs); });
}

}  // namespace pyacl::bindings
