#include "cpu/pool/geometries.h"
#include "cpu/pool/row_taps.h"

namespace pyacl::cpu::pool {
namespace {

constexpr int64_t kFewTaps = 16;       // a window of so few is summed tap by tap
constexpr int64_t kBlockVectors = 32;  // the most in a block of a BlockScan
constexpr int64_t kChunkBytes = 4096;  // of the totals that are held at a time
constexpr int64_t kMostAhead = tuning::kL2Bytes;

// A row's totals at any pixels, border included.
class RowTotals {
 public:
  RowTotals(const PoolPlan& plan, const Reduction& reduction, const std::byte* row)
      : axis_(plan.axes[kWidth]),
        border_value_(plan.border_value),
        r_(reduction),
        row_(row),
        size_(size_of(plan.input.dtype)),
        pixel_bytes_(plan.input.inner * size_),
        pixel_lanes_(plan.input.inner * r_.lanes_per_element) {}

  // At least a vector of them, and at most twice kChunkBytes. They last until the next call.
  const std::byte* operator()(int64_t position, int64_t count) {
    assert(count * pixel_lanes_ >= r_.lanes && count * pixel_lanes_ * r_.total_size <= 2 * kChunkBytes);
    const Range inside{std::clamp<int64_t>(-position, 0, count),
                       std::clamp<int64_t>(axis_.size - position, 0, count)};
    const bool is_inside = inside.size() == count;
    if (!is_inside) unfold(position, count, inside);
    const std::byte* const elements = is_inside ? row_ + position * pixel_bytes_ : elements_;
    if (r_.elements_are_totals) return elements;
    r_.reduce_input({elements, totals_, kOneTap, count * pixel_lanes_, r_.neutral}, r_.constants);
    if (axis_.border == Border::exclude) {
      fill(totals_, inside.begin * pixel_lanes_, r_.neutral, r_.total_size);
      fill(totals_ + inside.end * pixel_lanes_ * r_.total_size, (count - inside.end) * pixel_lanes_,
           r_.neutral, r_.total_size);
    }
    return totals_;
  }

 private:
  void unfold(int64_t position, int64_t count, Range inside) {
    for (const Range run : {Range{0, inside.begin}, inside, Range{inside.end, count}}) {
      std::byte* const target = elements_ + run.begin * pixel_bytes_;
      const int64_t length = run.size(), begin = position + run.begin;
      if (length == 0) continue;
      const int64_t first = axis_.source(begin), last = axis_.source(begin + length - 1);
      const auto copy_from = [&](int64_t source, int64_t step, int64_t at, int64_t pixels) {
        copy_lines(row_ + source * pixel_bytes_, target + at * pixel_bytes_, pixel_bytes_,
                   {pixels, step * pixel_bytes_, pixel_bytes_});
      };
      if (first == kOutside) {
        fill(target, length * pixel_bytes_ / size_,
             axis_.border == Border::constant ? border_value_ : Element{}, size_);
      } else if (last - first == length - 1) {
        copy_from(first, 1, 0, length);
      } else if (axis_.border == Border::replicate) {
        copy_from(first, 0, 0, length);
      } else if (first - last == length - 1 && axis_.border != Border::wrap) {
        copy_from(first, -1, 0, length);
      } else {
        for (int64_t i = 0; i < length; ++i) copy_from(axis_.source(begin + i), 1, i, 1);
      }
    }
  }

  const WindowAxis& axis_;
  Element border_value_;
  const Reduction& r_;
  const std::byte* row_;
  int size_;
  int64_t pixel_bytes_, pixel_lanes_;
  alignas(64) std::byte elements_[2 * kChunkBytes], totals_[2 * kChunkBytes];
};

// Nearly a whole number of blocks make a window, which leaves the least to be read twice.
int64_t block_vectors(int64_t window_vectors) {
  return window_vectors / ceil_div(window_vectors, kBlockVectors);
}

// A unit is a span of a row, of at least two windows, so that no tap is read many times.
class SignalKernel : public BoxKernel {
 public:
  SignalKernel(const PoolPlan& plan, const Reduction& reduction)
      : plan_(plan),
        axis_(plan.axes[kWidth]),
        r_(reduction),
        pixel_lanes_(plan.input.inner * r_.lanes_per_element),
        pixel_bytes_(pixel_lanes_ * r_.total_size),
        pixels_(r_.lanes / pixel_lanes_),
        scans_(axis_.kernel > std::max<int64_t>(pixels_, 10)),
        block_vectors_(scans_ ? block_vectors((axis_.kernel - 1) / pixels_) : 1),
        block_(block_vectors_ * pixels_),
        middle_vectors_(scans_ ? (axis_.kernel - 1 - block_) / pixels_ : 0),
        chunk_(kChunkBytes / pixel_bytes_ / block_ * block_),
        span_(round_up(std::max<int64_t>(8192, 4 * axis_.kernel), chunk_)),
        spans_(ceil_div(axis_.outputs, span_)) {
    // The next unit starts by reading all its middles.
    if (middle_vectors_ > 0 && span_ * pixel_bytes_ <= kMostAhead) ahead_ = span_ * pixel_bytes_;
    units = plan.output.rows() * spans_;
    unit_nanoseconds = double(std::min(span_, axis_.outputs) * pixel_bytes_) / 12;
  }

  Box box(int64_t unit) const override {
    const RowCursor row(plan_.output, unit / spans_);
    const Range outputs = nth_chunk(unit % spans_, span_, axis_.outputs);
    return {{row.outer, row.outer + 1},
            {{{row.depth, row.depth + 1}, {row.height, row.height + 1}, outputs}},
            {0, plan_.output.inner}};
  }

  void run(const Buffers& buffers, Range range) const override {
    alignas(64) std::byte totals[kChunkBytes];
    std::vector<std::byte> middles;
    for (int64_t unit = range.begin; unit < range.end; ++unit) {
      const RowCursor row(plan_.output, unit / spans_);
      const Range outputs = nth_chunk(unit % spans_, span_, axis_.outputs);
      RowTotals firsts(plan_, r_, row.in<std::byte>(buffers.input)),
          lasts(plan_, r_, row.in<std::byte>(buffers.input));
      if (middle_vectors_ > 0) join_middles(firsts, outputs, middles);
      for (int64_t x = outputs.begin; x < outputs.end; x += chunk_) {
        const Range some{x, std::min(x + chunk_, outputs.end)};
        const int64_t start = x - axis_.before, length = round_up(some.size(), block_);
        std::byte* const results = row.in<std::byte>(buffers.output) + r_.output_bytes(x * pixel_lanes_);
        if (!scans_) {
          finish(firsts(start, length + axis_.kernel - 1), axis_.kernel, some, results);
          continue;
        }
        r_.block_scan(
            {pixel_lanes_, firsts(start, length),
             lasts(start + axis_.kernel - 1 - pixels_, length + pixels_) + r_.vector_bytes(),
             middle_vectors_ > 0 ? &middles[(x - outputs.begin) / block_ * r_.vector_bytes()] : nullptr,
             totals, length / block_, block_vectors_, (axis_.kernel - 1) % pixels_ * pixel_lanes_, results,
             ahead_});
        finish(totals, 1, some, results);
      }
    }
  }

 private:
  // A middle is some whole blocks and the head of one more. Runs of blocks double until they reach its
  // length, which keeps the chains of roundings short.
  void join_middles(RowTotals& totals, Range outputs, std::vector<std::byte>& memory) const {
    const int64_t vector = r_.vector_bytes(), blocks = ceil_div(outputs.size(), block_);
    const int64_t whole = middle_vectors_ / block_vectors_, head = middle_vectors_ % block_vectors_;
    const int64_t count = blocks + whole, room = (count + 3) * vector,
                  together = 2 * kChunkBytes / (block_vectors_ * vector);
    memory.resize(4 * room);
    std::byte *middles = memory.data(), *spare = middles + room;
    std::byte *runs = spare + room, *longer = runs + room;
    int64_t taps[kBlockVectors];
    for (int64_t i = 0; i < kBlockVectors; ++i) taps[i] = i * vector;
    for (int64_t i = 0; i < count; i += together) {
      const int64_t lines = std::min(together, count - i);
      const std::byte* const source = totals(outputs.begin - axis_.before + (i + 1) * block_, lines * block_);
      LoopArgs args{source,   runs + i * vector, {taps, block_vectors_},
                    r_.lanes, r_.neutral,        {lines, block_vectors_ * vector, vector}};
      if (whole > 0 && r_.elements_are_totals) {  // straight from memory, which reduce_run reads ahead
        args.length = block_ * pixel_lanes_;
        args.ahead = kChunkBytes;
        r_.reduce_run(args, r_.constants);
      } else if (whole > 0) {
        r_.reduce_totals(args, r_.constants);
      }
      args.target = spare + i * vector;
      args.tap_count = head;
      args.length = r_.lanes;
      r_.reduce_totals(args, r_.constants);
    }
    const auto join = [&](const std::byte* a, const std::byte* b, std::byte* target, int64_t vectors) {
      const int64_t pair[] = {0, b - a};
      r_.reduce_totals({a, target, {pair, 2}, vectors * r_.lanes, r_.neutral}, r_.constants);
    };
    std::memcpy(middles, spare + whole * vector, blocks * vector);
    for (int64_t length = 1, joined = 0; joined < whole; length *= 2, std::swap(runs, longer)) {
      if (whole & length) {
        join(middles, runs + joined * vector, spare, blocks);
        std::memcpy(middles, spare, blocks * vector);
        joined += length;
      }
      if (joined < whole) join(runs, runs + length * vector, longer, count - 2 * length + 1);
    }
  }

  void finish(const std::byte* totals, int64_t tap_count, Range outputs, std::byte* results) const {
    alignas(64) std::byte counts[kChunkBytes], reciprocals[kChunkBytes], few[2 * kWidestVector];
    int64_t taps[kFewTaps];
    for (int64_t i = 0; i < tap_count; ++i) taps[i] = i * pixel_bytes_;
    const int64_t length = outputs.size() * pixel_lanes_;
    const bool is_short = length < r_.lanes;
    LoopArgs args{
        totals, is_short ? few : results, {taps, tap_count}, is_short ? r_.lanes : length, r_.neutral};
    if (r_.divisor) {
      const bool is_uniform =
          axis_.divisor(outputs.begin) == axis_.kernel && axis_.divisor(outputs.end - 1) == axis_.kernel;
      args.divisor = r_.divisor(is_uniform ? axis_.kernel : 1);
      if (!is_uniform) {
        write_divisors(r_, axis_, outputs, pixel_lanes_, 1, args.length, counts, reciprocals);
        args.counts = counts;
        args.reciprocals = reciprocals;
      }
    }
    r_.finish(args, r_.constants);
    if (is_short) std::memcpy(results, few, r_.output_bytes(length));
    if (r_.requantize) r_.requantize(results, length, r_.constants);
  }

  const PoolPlan& plan_;
  const WindowAxis& axis_;
  Reduction r_;
  int64_t pixel_lanes_, pixel_bytes_, pixels_;  // the last two of totals, and of a vector
  bool scans_;
  int64_t block_vectors_, block_, middle_vectors_, chunk_, span_, spans_, ahead_ = kChunkBytes;
};

}  // namespace

std::unique_ptr<BoxKernel> signal_kernel(const PoolPlan& plan, const Reduction& reduction) {
  const auto& [depth, height, width] = plan.axes;
  const int64_t pixel = plan.input.inner * reduction.lanes_per_element;
  const bool fits = reduction.block_scan && pixel <= BlockScan::kWidestPixel &&
                    reduction.lanes % pixel == 0 && is_untouched(depth) && is_untouched(height) &&
                    !width.is_adaptive() && width.stride == 1 && width.dilation == 1 &&
                    width.outputs >= tuning::kSignalOutputsFrom &&
                    width.kernel <= 4 * std::min(width.size, width.outputs);
  return fits ? std::make_unique<SignalKernel>(plan, reduction) : nullptr;
}

}  // namespace pyacl::cpu::pool
