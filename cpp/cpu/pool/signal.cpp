#include "cpu/pool/geometries.h"
#include "cpu/pool/row_taps.h"

namespace pyacl::cpu::pool {
namespace {

constexpr int64_t kLeastOutputs = 1024, kFewTaps = 16, kBlockVectors = 32, kPieceBytes = 4096,
                  kMostAhead = 256 << 10;

// A row's totals at any positions, border included.
class RowTotals {
 public:
  RowTotals(const PoolPlan& plan, const Reduction& reduction, const std::byte* row)
      : axis_(plan.axes[kWidth]), border_value_(plan.border_value), r_(reduction), row_(row) {}

  // At least a vector of them, and at most twice kPieceBytes. They last until the next call.
  const std::byte* operator()(int64_t position, int64_t count) {
    const Range inside{std::clamp<int64_t>(-position, 0, count),
                       std::clamp<int64_t>(axis_.size - position, 0, count)};
    const bool is_inside = inside.size() == count;
    if (!is_inside) unfold(position, count, inside);
    const std::byte* const elements = is_inside ? row_ + position * r_.input_size : elements_;
    if (r_.elements_are_totals) return elements;
    const int64_t tap = 0;
    r_.gather({elements, totals_, &tap, 1, count, r_.neutral}, r_.constants);
    if (axis_.border == Border::exclude) {
      fill(totals_, inside.begin, r_.neutral, r_.total_size);
      fill(totals_ + inside.end * r_.total_size, count - inside.end, r_.neutral, r_.total_size);
    }
    return totals_;
  }

 private:
  void unfold(int64_t position, int64_t count, Range inside) {
    with_bits(r_.input_size, [&](auto tag) {
      using Bits = typename decltype(tag)::type;
      const Bits* const row = reinterpret_cast<const Bits*>(row_);
      const Bits constant = axis_.border == Border::constant ? border_value_.as<Bits>() : 0;
      for (const Range run : {Range{0, inside.begin}, inside, Range{inside.end, count}}) {
        Bits* const target = reinterpret_cast<Bits*>(elements_) + run.begin;
        const int64_t length = run.size(), begin = position + run.begin;
        if (length == 0) continue;
        const int64_t first = axis_.source(begin), last = axis_.source(begin + length - 1);
        if (first == kOutside) {
          std::fill_n(target, length, constant);
        } else if (last - first == length - 1) {
          std::copy_n(row + first, length, target);
        } else if (axis_.border == Border::replicate) {
          std::fill_n(target, length, row[first]);
        } else if (first - last == length - 1 && axis_.border != Border::wrap) {
          std::reverse_copy(row + last, row + first + 1, target);
        } else {
          for (int64_t i = 0; i < length; ++i) target[i] = row[axis_.source(begin + i)];
        }
      }
    });
  }

  const WindowAxis& axis_;
  Element border_value_;
  const Reduction& r_;
  const std::byte* row_;
  alignas(64) std::byte elements_[2 * kPieceBytes], totals_[2 * kPieceBytes];
};

// Nearly a whole number of blocks make a window, which leaves the least to be read twice.
int64_t block_vectors(int64_t window_vectors) {
  return window_vectors / ceil_div(window_vectors, kBlockVectors);
}

// A unit is a stretch of a row, of at least two windows, so that no tap is read many times.
class SignalKernel : public BoxKernel {
 public:
  SignalKernel(const PoolPlan& plan, const Reduction& reduction)
      : plan_(plan),
        axis_(plan.axes[kWidth]),
        r_(reduction),
        slides_(axis_.kernel > std::max<int64_t>(r_.lanes, 10)),
        block_vectors_(slides_ ? block_vectors((axis_.kernel - 1) / r_.lanes) : 1),
        block_(block_vectors_ * r_.lanes),
        middle_vectors_(slides_ ? (axis_.kernel - 1 - block_) / r_.lanes : 0),
        piece_(kPieceBytes / r_.total_size / block_ * block_),
        stretch_(round_up(std::max<int64_t>(8192, 4 * axis_.kernel), piece_)),
        stretches_(ceil_div(axis_.outputs, stretch_)) {
    // The next unit starts by reading all its middles.
    if (middle_vectors_ > 0 && stretch_ * r_.total_size <= kMostAhead) ahead_ = stretch_ * r_.total_size;
    units = plan.output.rows() * stretches_;
    unit_nanoseconds = double(std::min(stretch_, axis_.outputs) * r_.total_size) / 12;
  }

  Box box(int64_t unit) const override {
    const RowCursor row(plan_.output, unit / stretches_);
    const Range outputs = piece(unit % stretches_, stretch_, axis_.outputs);
    return {{row.outer, row.outer + 1},
            {{{row.depth, row.depth + 1}, {row.height, row.height + 1}, outputs}},
            {0, 1}};
  }

  void run(const Buffers& buffers, Range range) const override {
    alignas(64) std::byte totals[kPieceBytes];
    std::vector<std::byte> middles;
    for (int64_t unit = range.begin; unit < range.end; ++unit) {
      const RowCursor row(plan_.output, unit / stretches_);
      const Range outputs = piece(unit % stretches_, stretch_, axis_.outputs);
      RowTotals firsts(plan_, r_, row.in<std::byte>(buffers.input)),
          lasts(plan_, r_, row.in<std::byte>(buffers.input));
      if (middle_vectors_ > 0) join_middles(firsts, outputs, middles);
      for (int64_t x = outputs.begin; x < outputs.end; x += piece_) {
        const Range some{x, std::min(x + piece_, outputs.end)};
        const int64_t start = x - axis_.before, length = round_up(some.size(), block_);
        std::byte* const results = row.in<std::byte>(buffers.output) + x * r_.output_size;
        if (!slides_) {
          finish(firsts(start, length + axis_.kernel - 1), axis_.kernel, some, results);
          continue;
        }
        r_.slide({firsts(start, length),
                  lasts(start + axis_.kernel - 1 - r_.lanes, length + r_.lanes) + r_.vector_bytes(),
                  middle_vectors_ > 0 ? &middles[(x - outputs.begin) / block_ * r_.vector_bytes()] : nullptr,
                  totals, length / block_, block_vectors_, (axis_.kernel - 1) % r_.lanes, results, ahead_});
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
                  together = 2 * kPieceBytes / (block_vectors_ * vector);
    memory.resize(4 * room);
    std::byte *middles = memory.data(), *spare = middles + room;
    std::byte *runs = spare + room, *longer = runs + room;
    int64_t taps[kBlockVectors];
    for (int64_t i = 0; i < kBlockVectors; ++i) taps[i] = i * vector;
    for (int64_t i = 0; i < count; i += together) {
      const int64_t lines = std::min(together, count - i);
      const std::byte* const source = totals(outputs.begin - axis_.before + (i + 1) * block_, lines * block_);
      Sweep sweep{source, runs + i * vector,       taps,  block_vectors_, r_.lanes, r_.neutral,
                  lines,  block_vectors_ * vector, vector};
      if (whole > 0 && r_.elements_are_totals) {  // straight from memory, which gather_run reads ahead
        sweep.length = block_, sweep.ahead = kPieceBytes;
        r_.gather_run(sweep, r_.constants);
      } else if (whole > 0) {
        r_.fold(sweep, r_.constants);
      }
      sweep.target = spare + i * vector, sweep.tap_count = head, sweep.length = r_.lanes;
      r_.fold(sweep, r_.constants);
    }
    const auto join = [&](const std::byte* a, const std::byte* b, std::byte* target, int64_t vectors) {
      const int64_t pair[] = {0, b - a};
      r_.fold({a, target, pair, 2, vectors * r_.lanes, r_.neutral}, r_.constants);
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
    alignas(64) std::byte counts[kPieceBytes], reciprocals[kPieceBytes], few[2 * kWidestVector];
    int64_t taps[kFewTaps];
    for (int64_t i = 0; i < tap_count; ++i) taps[i] = i * r_.total_size;
    const bool is_short = outputs.size() < r_.lanes;
    Sweep sweep{totals,    is_short ? few : results, taps, tap_count, is_short ? r_.lanes : outputs.size(),
                r_.neutral};
    if (r_.divisor) {
      const bool is_uniform =
          axis_.divisor(outputs.begin) == axis_.kernel && axis_.divisor(outputs.end - 1) == axis_.kernel;
      sweep.divisor = r_.divisor(is_uniform ? axis_.kernel : 1);
      if (!is_uniform) {
        write_divisors(r_, axis_, outputs, 1, 1, sweep.length, counts, reciprocals);
        sweep.counts = counts, sweep.reciprocals = reciprocals;
      }
    }
    r_.finish(sweep, r_.constants);
    if (is_short) std::memcpy(results, few, outputs.size() * r_.output_size);
    if (r_.requantize) r_.requantize(results, outputs.size(), r_.constants);
  }

  const PoolPlan& plan_;
  const WindowAxis& axis_;
  Reduction r_;
  bool slides_;
  int64_t block_vectors_, block_, middle_vectors_, piece_, stretch_, stretches_, ahead_ = kPieceBytes;
};

}  // namespace

std::unique_ptr<BoxKernel> signal_kernel(const PoolPlan& plan, const Reduction& reduction) {
  const auto& [depth, height, width] = plan.axes;
  const bool fits = reduction.slide && plan.input.inner * reduction.lanes_per_element == 1 &&
                    is_untouched(depth) && is_untouched(height) && !width.is_adaptive() &&
                    width.stride == 1 && width.dilation == 1 && width.outputs >= kLeastOutputs &&
                    width.kernel <= 4 * std::min(width.size, width.outputs);
  return fits ? std::make_unique<SignalKernel>(plan, reduction) : nullptr;
}

}  // namespace pyacl::cpu::pool
