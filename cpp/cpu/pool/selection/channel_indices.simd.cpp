// Max and min with their positions, where all the lanes of a vector share a window. A unit is an output row.
#include "cpu/pool/reductions/requantize.h"
#include "cpu/pool/selection/index_keys.h"
#include "cpu/pool/selection/load_tap.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

template <class T>
class ChannelIndicesKernel : public Kernel {
  using Keys = IndexKeys<T>;
  using Index = typename Keys::Index;
  using Key = typename Keys::Key;
  static constexpr int lanes = Keys::kCount;

 public:
  explicit ChannelIndicesKernel(const PoolPlan& plan) : plan_(plan) {
    units = plan.output.rows();
    unit_nanoseconds = double(plan.output.row_length()) / lanes * (0.7 * double(plan.window_taps()) + 2);
  }

  void run(const Buffers& buffers, Range range) const override {
    const auto& [depth, height, width] = plan_.axes;
    const PerAxis<int64_t>& steps = plan_.index_steps;
    const Keys keys(plan_);
    const int64_t inner = plan_.input.inner, index_bytes = size_of(plan_.index_dtype);
    Tap* const taps = reinterpret_cast<Tap*>(scratch(plan_.window_taps() * sizeof(Tap)));
    Pixel pixel{taps, taps, index_bytes};
    PerAxis<int64_t> listed{};
    RowCursor at(plan_.output, range.begin);
    for (int64_t left = range.size(); left > 0; --left, at.advance(plan_.output)) {
      const Window d = depth.inside(at.depth), h = height.inside(at.height);
      pixel.values = at.in<T>(buffers.output);
      pixel.indices = at.in<std::byte>(buffers.indices);
      for (int64_t x = 0; x < width.outputs;
           ++x, pixel.values += inner, pixel.indices += inner * index_bytes) {
        const Window w = width.inside(x);
        if (d.count != listed[kDepth] || h.count != listed[kHeight] || w.count != listed[kWidth])
          pixel.end = list_taps(listed = {d.count, h.count, w.count}, buffers.input, taps);
        pixel.source = buffers.input.row<T>(at.outer, d.start, h.start) + w.start * inner;
        pixel.origin =
            plan_.index_origin + d.start * steps[kDepth] + h.start * steps[kHeight] + w.start * steps[kWidth];
        int64_t channel = 0;
        for (; channel + 4 * lanes <= inner; channel += 4 * lanes)
          if (!find<4, false>(pixel, channel, keys)) find<4, true>(pixel, channel, keys);
        for (; channel < inner; channel += lanes)
          find<1, true>(pixel, std::min(channel, inner - lanes), keys);
      }
      if (plan_.requant.changes_values())
        requantize_picked(plan_, at.in<T>(buffers.output), plan_.output.row_length());
    }
  }

 private:
  // From the window's first: in bytes, and in indices.
  struct Tap {
    int64_t offset;
    Index index;
  };

  struct Pixel {
    const Tap *begin, *end;
    int64_t index_bytes, origin = 0;
    const T* source = nullptr;
    T* values = nullptr;
    std::byte* indices = nullptr;
  };

  // In the order of their indices.
  PYACL_NOINLINE Tap* list_taps(const PerAxis<int64_t>& counts, const View& input, Tap* taps) const {
    const PerAxis<int64_t> strides{input.depth_stride, input.row_stride,
                                   plan_.input.inner * int64_t{sizeof(T)}};
    PerAxis<int> order{kWidth, kHeight, kDepth};
    std::sort(order.begin(), order.end(),
              [this](int a, int b) { return plan_.index_steps[a] < plan_.index_steps[b]; });
    Tap* end = taps;
    *end++ = {0, 0};
    for (const int axis : order) {
      const int64_t run = end - taps, dilation = plan_.axes[axis].dilation;
      for (const Tap* last = taps; end != taps + run * counts[axis]; ++last)
        *end++ = {last->offset + dilation * strides[axis],
                  Index(last->index + dilation * plan_.index_steps[axis])};
    }
    return end;
  }

  // Without care it gives up where it meets a NaN.
  template <int Count, bool Careful>
  static PYACL_INLINE bool find(const Pixel& pixel, int64_t channel, const Keys& keys) {
    Vec<Key> best[Count];
    Vec<Index> index[Count], has_nan{};
    PYACL_UNROLL
    for (int j = 0; j < Count; ++j) {
      best[j] = splat(Keys::kLeast);
      index[j] = Vec<Index>{};
    }
    for (const Tap* tap = pixel.begin; tap != pixel.end; ++tap) {
      const T* const items = moved_by(pixel.source + channel, tap->offset);
      const Vec<Index> here = splat(tap->index);
      if (!Careful) prefetch_span<Count * lanes * sizeof(T)>(items, tuning::kPrefetchNear);
      PYACL_UNROLL
      for (int j = 0; j < Count; ++j) {
        const Vec<Key> key = keys.flipped(Keys::widen(items + j * lanes));
        const Vec<Index> wins = Careful ? Keys::beats(key, best[j]) : key > best[j];
        if (!Careful) has_nan |= key != key;
        best[j] = wins < 0 ? key : best[j];
        index[j] = max(index[j], here & wins);
      }
    }
    if (!Careful && any(has_nan)) return false;
    PYACL_UNROLL
    for (int j = 0; j < Count; ++j) {
      keys.store_values(pixel.values + channel + j * lanes, best[j]);
      Keys::store_indices(pixel.indices + (channel + j * lanes) * pixel.index_bytes, pixel.index_bytes,
                          index[j], pixel.origin);
    }
    return true;
  }

  const PoolPlan& plan_;
};

}  // namespace

KernelPtr channel_indices(const PoolPlan& plan) {
  if (!takes_indices(plan) || plan.input.inner < 2 * index_lanes(plan) ||
      plan.window_taps() > kMostListedTaps)
    return nullptr;
  return with_key_type(plan.input.dtype, [&](auto tag) {
    return std::make_unique<ChannelIndicesKernel<typename decltype(tag)::type>>(plan);
  });
}

}  // namespace pyacl::cpu::PYACL_TARGET
