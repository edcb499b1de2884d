// Max and min with their positions, for windows that overlap widely. It goes axis by axis, and along each
// doubles the taps that a winner stands for, so an element takes a step for each bit of the kernel.
#include "cpu/kernels.h"
#include "cpu/pool/reductions/requantize.h"
#include "cpu/pool/selection/index_keys.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

constexpr int64_t kTileElements = 4096;

// The windows of one axis. A tile is a chunk of them, over a strip of what lies side by side at a position.
struct Pass {
  int axis;
  Tensor from, to;
  int64_t breadth, strip, chunk;

  Pass(const PoolPlan& plan, int pooled, const Tensor& input) : axis(pooled), from(input), to(input) {
    const WindowAxis& windows = plan.axes[axis];
    const int64_t span = std::min(windows.span(), windows.size), lanes = index_lanes(plan);
    to.size[axis] = windows.outputs;
    breadth = axis == kWidth ? from.inner : from.row_length();
    strip = std::min(breadth, round_up(ceil_div(kTileElements, std::min(8 * span, windows.size)), lanes));
    const int64_t most = ceil_div(std::max(4 * span, kTileElements / strip), windows.stride);
    chunk = ceil_div(windows.outputs, ceil_div(windows.outputs, most));
  }

  // How many tiles there are along an axis. Those of a row are strips.
  int64_t tiles_on(int other) const {
    return other == axis ? ceil_div(to.size[axis], chunk) : other == kWidth ? 1 : to.size[other];
  }
  int64_t tiles() const {
    return to.outer * tiles_on(kDepth) * tiles_on(kHeight) * tiles_on(kWidth) * ceil_div(breadth, strip);
  }
};

struct Tile {
  int64_t outer, offset, breadth;  // the strip's place and length
  PerAxis<int64_t> at;             // 0 on the pass's axis
  Range outputs;

  Tile(const Pass& pass, int64_t number) {
    const auto take = [&](int64_t count) { return std::exchange(number, number / count) % count; };
    offset = take(ceil_div(pass.breadth, pass.strip)) * pass.strip;
    breadth = std::min(pass.strip, pass.breadth - offset);
    for (const int axis : {kWidth, kHeight, kDepth}) at[axis] = take(pass.tiles_on(axis));
    outer = number;
    const int64_t first = std::exchange(at[pass.axis], 0) * pass.chunk;
    outputs = {first, std::min(first + pass.chunk, pass.to.size[pass.axis])};
  }

  // Its strip at a position of the pass's axis, and the bytes to that at the next.
  std::pair<std::byte*, int64_t> in(const Pass& pass, const View& view, int64_t size,
                                    int64_t position) const {
    const int64_t step = PerAxis<int64_t>{view.depth_stride, view.row_stride, pass.breadth * size}[pass.axis];
    return {view.row<std::byte>(outer, at[kDepth], at[kHeight]) + offset * size + position * step, step};
  }
};

template <class T>
class SlidingIndicesKernel : public Kernel {
  using Keys = IndexKeys<T>;
  using Index = typename Keys::Index;
  using Key = typename Keys::Key;
  static constexpr int lanes = Keys::kCount;

 public:
  explicit SlidingIndicesKernel(const PoolPlan& plan) : plan_(plan) {
    for (const int axis : {kWidth, kHeight, kDepth}) {
      if (axis != kWidth && pool::is_untouched(plan.axes[axis])) continue;
      passes_.push_back({plan, axis, passes_.empty() ? plan.input : passes_.back().to});
      unit_nanoseconds += nanoseconds(passes_.back());
    }
    units = 1;
  }

  void run(const Buffers& buffers, Range) const override {
    ScratchLayout layout;
    int64_t places[2][2];
    for (size_t i = 0; i + 1 < passes_.size(); ++i) {
      places[i][0] = layout.add(passes_[i].to.bytes());
      places[i][1] = layout.add(passes_[i].to.elements() * sizeof(Index));
    }
    const HeldScratch memory(layout.bytes);
    Winners from{buffers.input, {}};
    for (size_t i = 0; i < passes_.size(); ++i) {
      const Pass& pass = passes_[i];
      Tensor indices = pass.to;
      indices.dtype = sizeof(Index) == 4 ? DType::i32 : DType::i64;
      const Winners to = i + 1 == passes_.size() ? Winners{buffers.output, buffers.indices}
                                                 : Winners{View::dense(memory.at(places[i][0]), pass.to),
                                                           View::dense(memory.at(places[i][1]), indices)};
      parallel_for(pass.tiles(), nanoseconds(pass) / double(pass.tiles()), [&](Range tiles) {
        for (int64_t number = tiles.begin; number < tiles.end; ++number)
          run_tile(pass, {pass, number}, from, to);
      });
      from = to;
    }
  }

 private:
  struct Winners {
    View values, indices;
  };

  // A tile's strips, one after another, from the position `start` on.
  struct Held {
    int64_t start, positions;
    Key* keys;
    Index* indices;
    std::byte* staged;  // elements or indices as they are stored
  };

  static double nanoseconds(const Pass& pass) { return 10.0 * double(pass.from.elements()) / lanes; }

  void run_tile(const Pass& pass, const Tile& tile, const Winners& from, const Winners& to) const {
    const WindowAxis& axis = plan_.axes[pass.axis];
    const int64_t first = axis.window(tile.outputs.begin).start,
                  spread = (tile.outputs.size() - 1) * axis.stride;
    // Taps that lie outside in every window of the tile are left out.
    const int64_t skipped = ceil_div(std::max<int64_t>(-first - spread, 0), axis.dilation);
    const int64_t taps = std::min(axis.kernel, ceil_div(axis.size - first, axis.dilation)) - skipped;
    const int64_t positions = spread + (taps - 1) * axis.dilation + 1, room = positions * pass.strip + lanes;
    ScratchLayout layout;
    const int64_t keys = layout.add(room * sizeof(Key)), indices = layout.add(room * sizeof(Index)),
                  staged = layout.add(room * sizeof(int64_t));
    const HeldScratch memory(layout.bytes);
    const Held held{first + skipped * axis.dilation, positions, reinterpret_cast<Key*>(memory.at(keys)),
                    reinterpret_cast<Index*>(memory.at(indices)), memory.at(staged)};
    read(pass, tile, from, held);
    for (int64_t joined = 1; joined < taps;) {
      const int64_t more = std::min(joined, taps - joined);
      joined += more;
      join(held, more * axis.dilation * pass.strip, (positions - (joined - 1) * axis.dilation) * pass.strip);
      poll_interrupt(room);
    }
    write(pass, tile, held, to);
  }

  // A pass adds its own axis's part to the indices. The first adds that of the axes without a pass, too.
  void read(const Pass& pass, const Tile& tile, const Winners& from, const Held held) const {
    const int64_t begin = std::max<int64_t>(held.start, 0), strip = pass.strip,
                  count = std::min(held.start + held.positions, pass.from.size[pass.axis]) - begin;
    const int64_t before = (begin - held.start) * strip, after = before + count * strip;
    const auto gather = [&](const View& view, void* target, int64_t size) {
      const auto [source, step] = tile.in(pass, view, size, begin);
      copy_lines(source, static_cast<std::byte*>(target), tile.breadth * size, {count, step, strip * size});
    };
    gather(from.values, held.staged, sizeof(T));
    const bool is_first = pass.axis == kWidth;
    if (!is_first) gather(from.indices, held.indices + before, sizeof(Index));
    int64_t origin = begin * plan_.index_steps[pass.axis];
    for (const int axis : {kDepth, kHeight})
      if (is_first && pool::is_untouched(plan_.axes[axis])) origin += tile.at[axis] * plan_.index_steps[axis];

    const Keys keys(plan_);
    const auto step = Index(plan_.index_steps[pass.axis]), length = Index(strip);
    const Index advance = lanes / length * step, turn = lanes % length;
    Vec<Index> place = iota<Index>() % length, index = iota<Index>() / length * step + Index(origin);
    const T* items = reinterpret_cast<const T*>(held.staged);
    for (int64_t i = before; i < after; i += lanes, items += lanes) {
      store(held.keys + i, keys.flipped(Keys::widen(items)));
      store(held.indices + i, is_first ? index : index + load(held.indices + i));
      const Vec<Index> ends_strip = (place += turn) >= length;
      place -= ends_strip & length, index += advance + (ends_strip & step);
    }
    for (const Range outside : {Range{0, before}, Range{after, held.positions * strip}}) {
      std::fill_n(held.keys + outside.begin, outside.size(), Keys::kLeast);
      std::fill_n(held.indices + outside.begin, outside.size(), std::numeric_limits<Index>::max());
    }
  }

  // Each of `count` winners meets the one `distance` after it.
  static void join(const Held held, int64_t distance, int64_t count) {
    for (int64_t i = 0; i < count; i += lanes) {
      const Vec<Key> best = load(held.keys + i), key = load(held.keys + i + distance);
      const Vec<Index> best_index = load(held.indices + i), index = load(held.indices + i + distance);
      const auto wins = Keys::replaces(key, index, best, best_index);
      store(held.keys + i, wins ? key : best);
      store(held.indices + i, wins ? index : best_index);
    }
  }

  void write(const Pass& pass, const Tile& tile, const Held held, const Winners& to) const {
    const int64_t pitch = plan_.axes[pass.axis].stride * pass.strip;
    const int64_t count = (tile.outputs.size() - 1) * pitch + pass.strip;
    const auto scatter = [&](const void* source, const View& view, int64_t size) {
      const auto [target, step] = tile.in(pass, view, size, tile.outputs.begin);
      copy_lines(static_cast<const std::byte*>(source), target, tile.breadth * size,
                 {tile.outputs.size(), pitch * size, step});
    };
    const Keys keys(plan_);
    const bool is_last = &pass == &passes_.back();
    T* const items = reinterpret_cast<T*>(held.staged);
    for (int64_t i = 0; i < count; i += lanes) keys.store_values(items + i, load(held.keys + i));
    if (is_last) requantize_picked(plan_, items, count);
    scatter(items, to.values, sizeof(T));
    if (!is_last) return scatter(held.indices, to.indices, sizeof(Index));
    const int64_t size = size_of(plan_.index_dtype), origin = plan_.index_origin;
    for (int64_t i = 0; i < count; i += lanes)
      Keys::store_indices(held.staged + i * size, size, load(held.indices + i), origin);
    scatter(held.staged, to.indices, size);
  }

  const PoolPlan& plan_;
  std::vector<Pass> passes_;
};

}  // namespace

KernelPtr sliding_indices(const PoolPlan& plan) {
  double reach = kVectorBytes * double(*std::max_element(plan.index_steps.begin(), plan.index_steps.end()));
  for (const int axis : {kDepth, kHeight, kWidth})
    reach += double(plan.axes[axis].size) * double(plan.index_steps[axis]);
  if (!plan.slides_indices() || reach >= kMaxExtent) return nullptr;
  return with_key_type(plan.input.dtype, [&](auto tag) {
    return std::make_unique<SlidingIndicesKernel<typename decltype(tag)::type>>(plan);
  });
}

}  // namespace pyacl::cpu::PYACL_TARGET
