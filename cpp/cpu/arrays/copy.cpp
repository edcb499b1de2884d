#include "cpu/arrays/copy.h"

#include <cstdlib>

#include "cpu/runtime/thread_pool.h"
#include "cpu/select.h"

namespace pyacl::cpu {
namespace {

constexpr int64_t kRunBytes = tuning::kL1Bytes / 2;  // of a unit
constexpr int64_t kPixelBytes = 512,
                  kWidestGap = tuning::kCacheLine;  // the most in a pattern, and between its pixels
constexpr int64_t kShortestDenseRun = 32;           // a shorter one is shuffled, or moved as an item

template <int Bytes>
using Size = std::integral_constant<int, Bytes>;

using Dimensions = AxisList<Lines>;
constexpr Lines kOnce{1, 0, 0};

// A copy, as its axes from the target's outermost to its innermost.
class Copy {
 public:
  Copy(Array target, Array source) : item_(source.item_size), swaps_(target.is_swapped != source.is_swapped) {
    for (const int axis : target.memory_order()) {
      if (target.shape[axis] == 1) continue;
      if (target.strides[axis] < 0) target.flip(axis), source.flip(axis);
      Lines next{target.shape[axis], source.strides[axis], target.strides[axis]};
      const Lines last = innermost();
      if (last.count > 1 && last.source_step == next.source_step * next.count &&
          last.target_step == next.target_step * next.count) {
        next.count *= dimensions_.pop_back().count;
      }
      dimensions_.push_back(next);
    }
    source_ = source.data;
    target_ = target.data;
  }

  // Each way takes the innermost axes that it needs off the list.
  void run() {
    const Lines last = innermost();
    const bool is_dense = last.source_step == item_ && last.target_step == item_ && !swaps_;
    // Whole vectors shuffle runs as quickly as they move them, and several at a time.
    const int64_t shortest_run = loops_.shuffle_widely ? 4 * kShortestDenseRun : kShortestDenseRun;
    if (is_dense && last.count * item_ >= shortest_run) return copy_runs();
    // A short run is one item to a transposition.
    const auto join_run = [&] { item_ *= int(take_innermost().count); };
    const bool joins_early = is_dense && is_lane(last.count * item_);
    if (joins_early) join_run();
    if (loops_.interleave && !swaps_ && copy_by_interleaving()) return;
    if (loops_.shuffle && !has_squares() && copy_by_pattern()) return;
    if (is_dense && !joins_early && last.count * item_ >= kShortestDenseRun) return copy_runs();
    if (is_dense && !joins_early) join_run();
    copy_tiles();
  }

 private:
  Lines innermost() const { return dimensions_.size() ? dimensions_.end()[-1] : kOnce; }

  static bool is_lane(int64_t bytes) { return bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8; }

  // Whether it is a transposition with room for a square of 16 bytes a side.
  bool has_squares() const {
    const auto is_side = [this](int64_t count, int64_t step) { return step == item_ && count * item_ >= 16; };
    const auto is_dense_in_source = [&](Lines axis) { return is_side(axis.count, axis.source_step); };
    return loops_.transpose && !swaps_ && is_lane(item_) && dimensions_.size() > 1 &&
           is_side(innermost().count, innermost().target_step) &&
           std::any_of(dimensions_.begin(), dimensions_.end() - 1, is_dense_in_source);
  }

  Lines take_innermost() { return dimensions_.size() ? dimensions_.pop_back() : kOnce; }

  // Calls `body(source, target, count)` on chunks of `along`, of at least `least` steps of `step_bytes`, at
  // each position of the axes that are still on the list.
  template <class Body>
  void for_each_chunk(Lines along, int64_t step_bytes, int64_t least, const Body& body) const {
    const int64_t chunk = std::max(kRunBytes / step_bytes / least, int64_t{1}) * least;
    const int64_t chunks = std::max(along.count / chunk, int64_t{1});  // the last takes the remainder too
    int64_t units = chunks;
    for (const Lines& dimension : dimensions_) units *= dimension.count;
    parallel_for(units, 5 + 0.1 * double(along.count / chunks * step_bytes), [&](Range range) {
      for (int64_t unit = range.begin; unit < range.end; ++unit) {
        const int64_t index = chunks == 1 ? 0 : unit % chunks, first = index * chunk;
        int64_t from = first * along.source_step, to = first * along.target_step;
        int64_t rest = chunks == 1 ? unit : unit / chunks;
        for (int axis = dimensions_.size() - 1; rest != 0; --axis) {
          const Lines& dimension = dimensions_[axis];
          from += rest % dimension.count * dimension.source_step;
          to += rest % dimension.count * dimension.target_step;
          rest /= dimension.count;
        }
        body(source_ + from, target_ + to, index + 1 < chunks ? chunk : along.count - first);
      }
    });
  }

  void copy_runs() {
    const Lines run = take_innermost();
    const int64_t bytes = run.count * item_;
    if (bytes >= kRunBytes) {
      return for_each_chunk(run, item_, 1, [this](const std::byte* from, std::byte* to, int64_t count) {
        std::memcpy(to, from, count * item_);
      });
    }
    const Lines rows = take_innermost();
    for_each_chunk(rows, bytes, 1, [=](const std::byte* from, std::byte* to, int64_t count) {
      for (int64_t row = 0; row < count; ++row) {
        const std::byte* source = from + row * rows.source_step;
        std::byte* target = to + row * rows.target_step;
        if (bytes > 8 * kShortestDenseRun) {
          std::memcpy(target, source, bytes);
          continue;
        }
        for (int64_t done = 0; done < bytes; done += kShortestDenseRun) {
          const int64_t at = std::min(done, bytes - kShortestDenseRun);
          std::memcpy(target + at, source + at, kShortestDenseRun);
        }
      }
    });
  }

  // Planes into pixels of under 16 bytes, or the way back. False for any other copy.
  bool copy_by_interleaving() {
    const Lines last = innermost();
    if (dimensions_.size() < 2 || last.target_step != item_) return false;
    Lines* const dense = std::find_if(dimensions_.begin(), dimensions_.end() - 1,
                                      [this](Lines axis) { return axis.source_step == item_; });
    if (dense == dimensions_.end() - 1) return false;
    const bool makes_pixels = last.count < dense->count;
    const Lines channels = makes_pixels ? last : *dense, pixels = makes_pixels ? *dense : last;
    const int64_t pixel = channels.count * item_;
    if (pixel >= 16 || pixels.count * item_ < 16 ||
        (makes_pixels ? pixels.target_step : pixels.source_step) != pixel)
      return false;

    Interleaving how;
    how.ways = int(channels.count);
    how.block_items = 16 / item_;
    how.source = {makes_pixels ? channels.source_step : 16, pixels.source_step};
    how.target = {makes_pixels ? 16 : channels.target_step, pixels.target_step};
    std::memset(how.picks, 0x80, how.ways * how.ways * sizeof how.picks[0]);
    for (int plane = 0; plane < how.ways; ++plane) {
      for (int byte = 0; byte < 16; ++byte) {
        const int mixed =
            (byte / item_ * how.ways + plane) * item_ + byte % item_;  // its place among the pixels
        if (makes_pixels) how.picks[mixed / 16 * how.ways + plane][mixed % 16] = uint8_t(byte);
        if (!makes_pixels) how.picks[plane * how.ways + mixed / 16][byte] = uint8_t(mixed % 16);
      }
    }
    std::rotate(dense, dense + 1, dimensions_.end());
    dimensions_.pop_back();
    dimensions_.pop_back();
    for_each_chunk(pixels, pixel, 64, [&](const std::byte* from, std::byte* to, int64_t count) {
      loops_.interleave(how, from, to, count);
    });
    return true;
  }

  // The source's bytes for a dense span of the target.
  struct Span {
    std::vector<BytePattern::Byte> bytes;
    Range readable;

    int64_t size() const { return int64_t(bytes.size()); }

    Span repeated(int64_t times, int64_t source_step) const {
      Span longer = *this;
      longer.bytes.resize(times * size());
      BytePattern::Byte* next = longer.bytes.data() + size();
      for (int64_t i = 1; i < times; ++i)
        for (const BytePattern::Byte& byte : bytes) next++->offset = int32_t(byte.offset + i * source_step);
      (source_step < 0 ? longer.readable.begin : longer.readable.end) += (times - 1) * source_step;
      return longer;
    }
  };

  // A pixel is the innermost axes, while they are small, dense in the target and close in the source.
  // The pattern is some pixels along the next. False if that is too little for a vector.
  bool copy_by_pattern() {
    Span pixel{{}, {0, item_}};
    for (int i = 0; i < item_; ++i) pixel.bytes.push_back({swaps_ ? item_ - 1 - i : i});
    Dimensions left = dimensions_;
    Lines along = kOnce;
    bool joins = false;
    while (left.size() > 0 && along.count == 1) {
      along = left.pop_back();
      joins = along.target_step == pixel.size() &&
              std::abs(along.source_step) <= pixel.readable.size() + kWidestGap;
      if (!joins || along.count * pixel.size() > kPixelBytes) break;
      pixel = pixel.repeated(along.count, along.source_step);
      along = kOnce;
      joins = false;
    }
    const int64_t pixels = joins ? std::min(ceil_div(BytePattern::kWide, pixel.size()), along.count) : 1;
    const int64_t window = BytePattern::window_for(
        pixel.readable.size() + (pixels - 1) * std::abs(along.source_step), pixels * pixel.size(), loops_);
    const int64_t steps =
        joins ? std::min(ceil_div(std::max<int64_t>(window, 2 * BytePattern::kNarrow), pixel.size()),
                         along.count)
              : 1;
    const Span span = pixel.repeated(steps, along.source_step);
    if (span.readable.size() < window || span.size() < window / 2) return false;
    dimensions_ = left;
    const BytePattern pattern(span.bytes, span.readable, int(window), loops_);
    if (!joins) {
      for_each_chunk(along, pixel.size(), 1, [&](const std::byte* from, std::byte* to, int64_t count) {
        pattern.run(from, to, {count, along.source_step, along.target_step});
      });
      return true;
    }

    // All but the end of a chunk may read and write on into the next pixels. There, as many as one shuffle
    // holds make the quickest pattern.
    const int64_t gap = std::max<int64_t>(std::abs(along.source_step), 1);
    const int64_t few =
        std::max<int64_t>(std::min(window / pixel.size(), (window - pixel.readable.size()) / gap + 1), 1);
    Span some = pixel.repeated(few, along.source_step);
    const int64_t lacking = std::max<int64_t>(window - some.readable.size(), 0);
    along.source_step < 0 ? some.readable.begin -= lacking : some.readable.end += lacking;
    const BytePattern quick(some.bytes, some.readable, int(window), loops_);
    const auto copy_rows = [&](const std::byte* from, std::byte* to, int64_t count, Lines rows) {
      const int64_t last = count - steps;
      const Lines windows{ceil_div(last, few), few * along.source_step, few * along.target_step};
      for (int64_t row = 0; row < rows.count; ++row)
        quick.run_spilling(from + row * rows.source_step, to + row * rows.target_step, windows);
      pattern.run(from + last * along.source_step, to + last * along.target_step, rows);
    };
    if (along.count * pixel.size() >= kRunBytes) {
      for_each_chunk(along, pixel.size(), steps, [&](const std::byte* from, std::byte* to, int64_t count) {
        copy_rows(from, to, count, kOnce);
      });
    } else {
      const Lines rows = take_innermost();
      for_each_chunk(rows, along.count * pixel.size(), 1,
                     [&](const std::byte* from, std::byte* to, int64_t count) {
                       copy_rows(from, to, along.count, {count, rows.source_step, rows.target_step});
                     });
    }
    return true;
  }

  // Bands of the axis that is closest in the source, so that a transposition uses whole cache lines.
  void copy_tiles() {
    const bool may_use_squares = has_squares();
    Lines across = take_innermost();
    const auto is_closer = [](Lines a, Lines b) { return std::abs(a.source_step) < std::abs(b.source_step); };
    Lines* closest = std::min_element(dimensions_.begin(), dimensions_.end(), is_closer);
    if (closest != dimensions_.end()) std::rotate(closest, closest + 1, dimensions_.end());
    Lines down = take_innermost();
    const bool by_squares = may_use_squares && down.source_step == item_ && down.count * item_ >= 16;
    const int64_t band = by_squares ? 64 : 256;
    for_each_chunk(
        across, down.count * item_, band, [&](const std::byte* source, std::byte* target, int64_t count) {
          for (int64_t first = 0; first < count; first += band) {
            const Lines columns{std::min(band, count - first), across.source_step, across.target_step};
            const std::byte* const from = source + first * across.source_step;
            std::byte* const to = target + first * across.target_step;
            if (!by_squares) {
              copy_items(from, to, down, columns);
              continue;
            }
            // A last band that is narrower than a square overlaps the one before.
            const int64_t back = std::max<int64_t>(16 / item_ - columns.count, 0);
            loops_.transpose(item_, from - back * across.source_step, to - back * item_,
                             {columns.count + back, across.source_step, down.target_step}, down.count,
                             nullptr);
          }
        });
  }

  void copy_items(const std::byte* source, std::byte* target, Lines outer, Lines inner) const {
    // A few channels make a poor inner loop: take each in turn, over pixels that stay in the cache.
    const int64_t group = inner.count < 8 ? 256 : outer.count;
    for (int64_t first = 0; first < outer.count; first += group) {
      Lines slow{std::min(group, outer.count - first), outer.source_step, outer.target_step}, fast = inner;
      if (inner.count < 8) std::swap(slow, fast);
      const auto for_each_item = [&](const auto& move) {
        for (int64_t i = 0; i < slow.count; ++i) {
          const std::byte* from = source + first * outer.source_step + i * slow.source_step;
          std::byte* to = target + first * outer.target_step + i * slow.target_step;
          for (int64_t j = 0; j < fast.count; ++j)
            move(from + j * fast.source_step, to + j * fast.target_step);
        }
      };
      const int size = item_;
      // An item of another size is two moves that overlap.
      const auto by_two = [&](auto part) {
        for_each_item([=](const std::byte* from, std::byte* to) {
          std::memcpy(to, from, part);
          std::memcpy(to + size - part, from + size - part, part);
        });
      };
      if (is_lane(size)) {
        with_bits(size, [&, swaps = swaps_](auto tag) {
          for_each_item([=](const std::byte* from, std::byte* to) {
            typename decltype(tag)::type item;
            std::memcpy(&item, from, sizeof item);
            if (swaps) item = decltype(item)(__builtin_bswap64(item) >> (64 - 8 * sizeof item));
            std::memcpy(to, &item, sizeof item);
          });
        });
      } else if (size < 8) {
        size < 4 ? by_two(Size<2>{}) : by_two(Size<4>{});
      } else {
        size < 16 ? by_two(Size<8>{}) : by_two(Size<16>{});
      }
    }
  }

  const std::byte* source_;
  std::byte* target_;
  int item_;
  bool swaps_;
  Dimensions dimensions_;
  ByteLoops loops_ = byte_loops();
};

}  // namespace

void copy(const Array& target, const Array& source) {
  if (!source.shape.has(0)) Copy(target, source).run();
}

void copy(const Tensor& tensor, const View& target, const View& source) {
  copy(as_array(tensor, target), as_array(tensor, source));
}

Array as_array(const Tensor& tensor, const View& view) {
  const int size = size_of(tensor.dtype);
  return {view.data,
          size,
          false,
          {tensor.outer, tensor.size[kDepth], tensor.size[kHeight], tensor.row_length()},
          {view.outer_stride, view.depth_stride, view.row_stride, size}};
}

}  // namespace pyacl::cpu
