// Max and min with their positions, one output pixel at a time, with vectors along the rows of its window.
// Each lane keeps the best of one channel, and the lanes are compared at the end.
#include "cpu/common/row_chunks.h"
#include "cpu/pool/reductions/requantize.h"
#include "cpu/pool/selection/index_keys.h"
#include "cpu/pool/selection/load_tap.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

// A unit is a chunk of an output row.
template <class T>
class LongIndicesKernel : public Kernel {
  using Keys = IndexKeys<T>;
  using Index = typename Keys::Index;
  using Key = typename Keys::Key;
  static constexpr int lanes = Keys::kCount;

 public:
  explicit LongIndicesKernel(const PoolPlan& plan)
      : plan_(plan), chunks_(plan.output, plan.output.size[kWidth], 65536 / plan.window_taps()) {
    units = chunks_.units();
    unit_nanoseconds =
        chunks_.mean_length() * (30 + 2 * double(plan.window_taps() * plan.input.inner) / lanes);
  }

  void run(const Buffers& buffers, Range range) const override {
    chunks_.for_each(range, [&](const RowCursor& row, Range pixels) {
      const int64_t last = std::max<int64_t>(plan_.input.inner - lanes, 0);
      for (int64_t x = pixels.begin; x < pixels.end; ++x) {
        for (int64_t first = 0; first < plan_.input.inner; first += lanes)
          run_pixel(buffers, row, x, std::min(first, last));
      }
    });
  }

 private:
  void run_pixel(const Buffers& buffers, const RowCursor& at, int64_t x, int64_t first_channel) const {
    const auto& [depth, height, width] = plan_.axes;
    const PerAxis<int64_t>& steps = plan_.index_steps;
    const Keys keys(plan_);
    const Window d = depth.inside(at.depth), h = height.inside(at.height), w = width.inside(x);
    const int64_t inner = plan_.input.inner, channels = std::min<int64_t>(inner, lanes);
    const int64_t pixels = width.dilation == 1 ? lanes / channels : 1;  // in a vector
    const int64_t length = (w.count - 1) * width.dilation * inner + channels,
                  advance = pixels * width.dilation * inner;
    const auto columns = convert<Index>(iota<int32_t, lanes>() / int32_t(inner) * int32_t(steps[kWidth]));
    const auto index_advance = Index(advance / inner * steps[kWidth]);

    Vec<Key> best = splat(Keys::kLeast);
    Vec<Index> index = splat(std::numeric_limits<Index>::max());
    for (int64_t i = 0; i < d.count * depth.dilation; i += depth.dilation) {
      poll_interrupt(h.count * w.count);
      for (int64_t j = 0; j < h.count * height.dilation; j += height.dilation) {
        const T* items =
            buffers.input.row<T>(at.outer, d.start + i, h.start + j) + w.start * inner + first_channel;
        Vec<Index> here = columns + Index(i * steps[kDepth] + j * steps[kHeight]);
        // Along a row the indices rise, so the first of equals is the one to keep.
        Vec<Key> row_best = splat(Keys::kLeast);
        Vec<Index> row_index = here;
        for (int64_t next = 0; next < length; next += advance, here += index_advance) {
          Vec<Key> key;
          if (next + lanes <= length) {
            prefetch(items + next, tuning::kPrefetchNear);
            key = keys.flipped(Keys::widen(items + next));
          } else {
            T rest[lanes] = {};
            copy_few<sizeof rest / 2>(rest, items + next, (length - next) * sizeof(T));
            key =
                iota<Index>() < Index(length - next) ? keys.flipped(Keys::widen(rest)) : splat(Keys::kLeast);
          }
          const auto wins = Keys::beats(key, row_best);
          row_best = wins ? key : row_best;
          row_index = wins ? here : row_index;
        }
        const auto wins = Keys::replaces(row_best, row_index, best, index);
        best = wins ? row_best : best;
        index = wins ? row_index : index;
      }
    }

    for (int64_t lane = channels; lane < std::min(pixels * channels, length); ++lane) {
      const int64_t channel = lane % inner;
      if (Keys::template replaces<Key, Index>(best[lane], index[lane], best[channel], index[channel])) {
        best[channel] = best[lane];
        index[channel] = index[lane];
      }
    }
    T values[lanes];
    keys.store_values(values, best);
    requantize_picked(plan_, values, channels);
    const int64_t origin =
        plan_.index_origin + d.start * steps[kDepth] + h.start * steps[kHeight] + w.start * steps[kWidth];
    for (int64_t channel = 0; channel < channels; ++channel) {
      at.in<T>(buffers.output)[x * inner + first_channel + channel] = values[channel];
      plan_.store_index(at.in<std::byte>(buffers.indices), x * inner + first_channel + channel,
                        origin + index[channel]);
    }
  }

  const PoolPlan& plan_;
  RowChunks chunks_;
};

}  // namespace

KernelPtr long_indices(const PoolPlan& plan) {
  if (!takes_indices(plan)) return nullptr;
  return with_key_type(plan.input.dtype, [&](auto tag) {
    return std::make_unique<LongIndicesKernel<typename decltype(tag)::type>>(plan);
  });
}

}  // namespace pyacl::cpu::PYACL_TARGET
