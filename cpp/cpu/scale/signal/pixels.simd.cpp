#include "cpu/scale/signal/pixels.h"

namespace pyacl::cpu::PYACL_TARGET::signal {
namespace {

constexpr int64_t kChunkTaps = 32;
constexpr int kFloats = kLanes<float>;

template <int Vectors>
PYACL_INLINE void sum_taps(const float* weights, const int32_t* places, int64_t window, const float* taps,
                           int64_t channels, float* sums) {
  Vec<float> totals[Vectors] = {};
  for (int64_t k = 0; k < window;) {
    Vec<float> chunks[Vectors] = {};
    for (const int64_t end = std::min(k + kChunkTaps, window); k < end; ++k, taps += channels) {
      PYACL_UNROLL
      for (int j = 0; j < Vectors; ++j)
        chunks[j] = fma(load(taps + j * kFloats), splat(weights[places[k]]), chunks[j]);
    }
    PYACL_UNROLL
    for (int j = 0; j < Vectors; ++j) totals[j] += chunks[j];
  }
  PYACL_UNROLL
  for (int j = 0; j < Vectors; ++j) store(sums + j * kFloats, totals[j]);
}

}  // namespace

int64_t pixel_roundings(int64_t window) { return std::min(window, kChunkTaps) + 2 + window / kChunkTaps; }

void apply_to_pixels(const Weigher<float>& weigher, const OutputBlock<float>& scratch, int64_t count,
                     int64_t channels, const float* pixels, float* sums) {
  const OutputBlock<float> block = scratch;
  const int64_t window = weigher.rule.window;
  int32_t places[Polyphase::kMaxWindow];
  for (int64_t k = 0; k < window; ++k) places[k] = int32_t(weigher.place(0, k));
  for (int64_t i = 0; i < count; ++i, sums += channels) {
    const float *const weights = block.weights + weigher.place(i, 0), *const taps =
                                                                          pixels + block.starts[i] * channels;
    int64_t c = 0;
    for (; c + 3 * kFloats < channels; c += 4 * kFloats)
      sum_taps<4>(weights, places, window, taps + c, channels, sums + c);
    for (; c + kFloats < channels; c += 2 * kFloats)
      sum_taps<2>(weights, places, window, taps + c, channels, sums + c);
    if (c < channels) sum_taps<1>(weights, places, window, taps + c, channels, sums + c);
  }
}

}  // namespace pyacl::cpu::PYACL_TARGET::signal
