#include "cpu/geometry/pool/drivers.h"
#include "cpu/geometry/pool/lines.h"
#include "cpu/geometry/pool/row_taps.h"
#include "cpu/geometry/pool/separable_layout.h"

namespace pyacl::cpu::pool {
namespace {

struct Block {
  Range planes;
  int64_t depth;
  Range rows;
};

// One thread's work on one tile of columns.
class TileRun {
 public:
  TileRun(const PoolPlan& plan, const Reduction& reduction, const SeparableLayout& layout,
          const BorderShare& border, const Buffers& buffers, Range columns)
      : plan_(plan),
        r_(reduction),
        layout_(layout),
        border_(border),
        input_(buffers.input),
        output_(buffers.output),
        scratch_(scratch(layout.scratch_bytes)),
        totals_(scratch_ + layout.totals + layout.lead),
        tile_(plan.axes[kWidth]),
        interior_(plan.axes[kHeight].interior()),
        taps_{reinterpret_cast<int64_t*>(scratch_ + layout.row_taps)} {
    if (input_.is_dense(plan.input)) readable_end_ = input_.data + plan.input.bytes();
    const int64_t pixel = plan.input.inner * r_.element_size;
    if (columns.size() < tile_.outputs) {
      std::vector<Range> sources;
      tile_ = tile_.part(columns, sources);
      input_.data += sources[0].begin * pixel;
      output_.data += columns.begin * pixel;
    }
    length_ = tile_.size * plan.input.inner;
    // This leaves an excluded border's margins as they must stay, and no lane with stale bits.
    fill(scratch_, layout.divisors / r_.total_size, r_.neutral, r_.total_size);
  }

  void run(const Block& block) {
    gather_block(block);
    if (repeats_input(plan_.border()) || !border_.is_neutral() || length_ < r_.lanes) write_margins(block);
    const TotalRows rows{totals_ + tile_.window(0).start * pixel_bytes(),
                         block.planes.size() * block.rows.size(), layout_.pitch, layout_.buffer_bytes};
    const Sweep last =
        layout_.row_pass.prepare(tile_, rows, reinterpret_cast<int64_t*>(scratch_ + layout_.column_taps));
    // Only a divisor tells an edge row from the others by now.
    for_each_alike(block.rows, r_.divisor ? interior_ : block.rows,
                   [&](Range alike) { finish(block, alike, last); });
  }

 private:
  int64_t pixel_bytes() const { return plan_.input.inner * r_.total_size; }

  int64_t row_divisor(int64_t depth, int64_t height) const {
    return plan_.axes[kDepth].divisor(depth) * plan_.axes[kHeight].divisor(height);
  }

  void gather_block(const Block& block) {
    const WindowAxis& axis = plan_.axes[kHeight];
    const bool skips_border = !repeats_input(plan_.border()) && border_.is_neutral();
    const bool is_interior = block.rows.begin >= interior_.begin && block.rows.end <= interior_.end;
    if (layout_.slides && length_ >= r_.lanes && (skips_border || is_interior)) return slide_block(block);

    const Lines planes{block.planes.size(), input_.outer_stride, block.rows.size() * layout_.pitch};
    for_each_alike(block.rows, interior_, [&](Range alike) {
      taps_.locate(plan_, input_, block.depth, alike.begin);
      const Lines rows{alike.size(), axis.stride * input_.row_stride, layout_.pitch};
      const int64_t fresh = std::min(taps_.count, fresh_reads(axis) * plan_.axes[kDepth].kernel);
      // Passes take turns between two buffers, and the last lands in the first.
      const int64_t passes = std::max<int64_t>(ceil_div(taps_.count, kRowsAtOnce), 1);
      for (int64_t pass = 0; pass < passes; ++pass) {
        const int64_t other = layout_.carried - layout_.totals, first = pass * kRowsAtOnce;
        const bool lands = (passes - pass) % 2 == 1;
        Sweep sweep{input_.row<std::byte>(block.planes.begin, 0, 0),
                    totals_ + (alike.begin - block.rows.begin) * layout_.pitch + (lands ? 0 : other),
                    taps_.offsets + first,
                    std::min(kRowsAtOnce, taps_.count - first),
                    length_,
                    border_(pass == 0 ? taps_.divisor - taps_.count : 0)};
        if (pass > 0) sweep.carry = lands ? other : -other;
        if (plan_.input.bytes() >= kPrefetchFromBytes) {
          sweep.fresh_taps =
              std::clamp<int64_t>(first + sweep.tap_count - (taps_.count - fresh), 0, sweep.tap_count);
          sweep.ahead =
              passes > 1 && fresh > kRowsAtOnce ? kRowsAtOnce * input_.row_stride : next_block(block);
        }
        sweep_block(sweep, rows, planes, [this](const Sweep& lines) {
          length_ >= r_.lanes ? r_.gather(lines, r_.constants) : gather_short(lines);
        });
      }
    });
  }

  // How far the next block's input lies from this one's.
  int64_t next_block(const Block& block) const {
    const WindowAxis& axis = plan_.axes[kHeight];
    if (block.planes.size() > 1) return block.planes.size() * input_.outer_stride;
    return block.rows.size() * (axis.is_adaptive() ? axis.kernel - 1 : axis.stride) * input_.row_stride;
  }

  // Rows shorter than a vector are read as whole vectors while the array goes on behind them,
  // and from copies otherwise.
  void gather_short(Sweep sweep) const {
    sweep.length = r_.lanes;
    int64_t direct = 0;
    if (readable_end_ && sweep.tap_count > 0) {
      const int64_t reach =
          *std::max_element(sweep.taps, sweep.taps + sweep.tap_count) + r_.lanes * r_.element_size;
      direct = sweep.lines;
      while (direct > 0 && (direct - 1) * sweep.source_step + reach > readable_end_ - sweep.source) --direct;
    }
    Sweep part = sweep;
    part.lines = direct;
    if (direct > 0) r_.gather(part, r_.constants);
    if (direct == sweep.lines) return;

    std::byte* copies = scratch_ + layout_.short_inputs;
    std::memset(copies, 0, sweep.tap_count * kWidestVector);
    int64_t offsets[kRowsAtOnce];
    part.source = copies, part.taps = offsets, part.lines = 1, part.fresh_taps = 0;
    for (int64_t line = direct; line < sweep.lines; ++line) {
      for (int64_t tap = 0; tap < sweep.tap_count; ++tap) {
        offsets[tap] = tap * kWidestVector;
        std::memcpy(copies + offsets[tap], sweep.source + (line * sweep.source_step + sweep.taps[tap]),
                    length_ * r_.element_size);
      }
      part.target = sweep.target + line * sweep.target_step;
      r_.gather(part, r_.constants);
    }
  }

  void slide_block(const Block& block) const {
    const WindowAxis& axis = plan_.axes[kHeight];
    const int64_t depth = plan_.axes[kDepth].window(block.depth).start;
    for (int64_t row = block.rows.begin; row < block.rows.end; row += axis.kernel) {
      const int64_t top = row - axis.before, first = std::clamp<int64_t>(top, 0, axis.size - 1);
      const Slide slide{std::min(axis.kernel, block.rows.end - row),
                        axis.kernel,
                        {first - top, axis.size - top},
                        input_.row_stride,
                        layout_.pitch};
      Sweep sweep{input_.row<std::byte>(block.planes.begin, depth, first),
                  totals_ + (row - block.rows.begin) * layout_.pitch,
                  nullptr,
                  0,
                  length_,
                  r_.neutral,
                  block.planes.size(),
                  input_.outer_stride,
                  block.rows.size() * layout_.pitch};
      sweep.ahead = next_block(block);
      r_.slide(sweep, slide, r_.constants);
    }
  }

  void write_margins(const Block& block) const {
    const Margins margins = tile_.margins();
    const int64_t pixel = pixel_bytes(), inner = plan_.input.inner, pitch = layout_.pitch;
    const int64_t lines = block.planes.size() * block.rows.size();
    if (length_ < r_.lanes) {
      std::byte neutral[kWidestVector];
      fill(neutral, kWidestVector / r_.total_size, r_.neutral, r_.total_size);
      std::byte* end = totals_ + tile_.size * pixel;
      for (int64_t line = 0; line < lines; ++line) std::memcpy(end + line * pitch, neutral, kWidestVector);
    }
    if (repeats_input(plan_.border())) {
      for (const Range side : {Range{-margins.before, 0}, Range{tile_.size, tile_.size + margins.after}}) {
        for (int64_t x = side.begin; x < side.end; ++x) {
          const std::byte* source = totals_ + tile_.source(x) * pixel;
          copy_lines(source, totals_ + x * pixel, pixel, {lines, pitch, pitch});
        }
      }
    } else if (!border_.is_neutral()) {
      for (int64_t row = 0; row < block.rows.size(); ++row) {
        const Element column = border_(row_divisor(block.depth, block.rows.begin + row));
        for (int64_t line = row; line < lines; line += block.rows.size()) {
          fill(totals_ + line * pitch - margins.before * pixel, margins.before * inner, column,
               r_.total_size);
          fill(totals_ + line * pitch + tile_.size * pixel, margins.after * inner, column, r_.total_size);
        }
      }
    }
  }

  // Points `sweep` at a divisor for each position. Few kinds of row differ, so their tables are kept.
  void add_divisors(Sweep& sweep, int64_t rows) {
    int slot = int(std::find(divisor_rows_, divisor_rows_ + kDivisorTables, rows) - divisor_rows_);
    const bool is_new = slot == kDivisorTables;
    if (is_new) slot = next_slot_++ % kDivisorTables;
    std::byte* counts = scratch_ + layout_.divisors + 2 * slot * layout_.divisor_bytes;
    sweep.counts = counts;
    sweep.reciprocals = counts + layout_.divisor_bytes;
    if (!is_new) return;
    divisor_rows_[slot] = rows;
    write_divisors(r_, tile_, plan_.input.inner, rows, sweep.length, counts, counts + layout_.divisor_bytes);
  }

  void finish(const Block& block, Range alike, Sweep sweep) {
    if (r_.divisor) add_divisors(sweep, row_divisor(block.depth, alike.begin));
    sweep.source += (alike.begin - block.rows.begin) * layout_.pitch;
    sweep.target = output_.row<std::byte>(block.planes.begin, block.depth, alike.begin);
    const int64_t length = tile_.outputs * plan_.input.inner;
    const Reduction::Loop loop = layout_.row_pass.last_loop();
    const Lines rows{alike.size(), layout_.pitch, output_.row_stride};
    const Lines planes{block.planes.size(), block.rows.size() * layout_.pitch, output_.outer_stride};
    sweep_block(sweep, rows, planes, [&](const Sweep& lines) {
      if (length >= r_.lanes) {
        loop(lines, r_.constants);
      } else {
        Sweep whole_vectors = lines;
        whole_vectors.target = scratch_ + layout_.short_outputs;
        whole_vectors.target_step = r_.vector_bytes();
        loop(whole_vectors, r_.constants);
        copy_short_lines(whole_vectors.target, lines.target, length * r_.element_size,
                         {lines.lines, r_.vector_bytes(), lines.target_step});
      }
      for (int64_t line = 0; r_.requantize && line < lines.lines; ++line) {
        r_.requantize(lines.target + line * lines.target_step, length, r_.constants);
      }
    });
  }

  const PoolPlan& plan_;
  const Reduction& r_;
  const SeparableLayout& layout_;
  const BorderShare& border_;
  View input_, output_;  // from the tile's first column
  const std::byte* readable_end_ = nullptr;
  std::byte *scratch_, *totals_;
  WindowAxis tile_;
  int64_t length_;  // of the tile's input rows
  Range interior_;
  RowTaps taps_;
  int64_t divisor_rows_[kDivisorTables] = {};
  uint32_t next_slot_ = 0;
};

// A unit is a block in every tile, so that threads do not write side by side in one row. Only where
// that leaves too few is it a block of one tile. Tiles change slowest, as each has margins to set up.
class SeparableKernel : public Kernel {
 public:
  SeparableKernel(const PoolPlan& plan, const Reduction& reduction)
      : plan_(plan), reduction_(reduction), layout_(plan, reduction_), border_(plan, reduction) {
    blocks_.outer = ceil_div(plan.output.outer, layout_.planes);
    blocks_.size = {plan.output.size[kDepth], ceil_div(plan.output.size[kHeight], layout_.rows), 1};
    tiles_ = ceil_div(plan.output.size[kWidth], layout_.columns);
    units = blocks_.rows() * (blocks_.rows() < 32 ? tiles_ : 1);
    const double down =
        double(plan.input.row_length()) / reduction.lanes * double(layout_.slides ? 6 : most_rows(plan) + 2);
    const double along = double(plan.output.size[kWidth]) * layout_.row_pass.cost_per_pixel();
    unit_nanoseconds = (0.25 * (down + along) + 3) * double(plan.output.rows()) / double(units);
  }

  void run(const Buffers& buffers, Range range) const override {
    const int64_t blocks = blocks_.rows();
    if (units == blocks) {
      for (int64_t tile = 0; tile < tiles_; ++tile) run_tile(buffers, tile, range);
      return;
    }
    for (int64_t tile = range.begin / blocks; tile * blocks < range.end; ++tile) {
      run_tile(
          buffers, tile,
          {std::max<int64_t>(range.begin - tile * blocks, 0), std::min(range.end - tile * blocks, blocks)});
    }
  }

 private:
  void run_tile(const Buffers& buffers, int64_t tile, Range blocks) const {
    const Tensor& output = plan_.output;
    TileRun run(plan_, reduction_, layout_, border_, buffers,
                piece(tile, layout_.columns, output.size[kWidth]));
    RowCursor at(blocks_, blocks.begin);
    for (int64_t left = blocks.size(); left > 0; --left, at.advance(blocks_)) {
      run.run({piece(at.outer, layout_.planes, output.outer), at.depth,
               piece(at.height, layout_.rows, output.size[kHeight])});
    }
  }

  const PoolPlan& plan_;
  Reduction reduction_;
  SeparableLayout layout_;
  BorderShare border_;
  int64_t tiles_;
  Tensor blocks_;  // of one tile, counted like rows
};

}  // namespace

bool separable_fits(const PoolPlan& plan, const Reduction& reduction) {
  const WindowAxis& width = plan.axes[kWidth];
  const int64_t rows = most_rows(plan);
  // Margins take time and memory here, which a window far wider than its input must not.
  if (width.span() > 4 * width.size + 64 || rows > kScratchBudget / 16) return false;
  if (double(width.span() + reach(width).before) * double(plan.input.inner) > kScratchBudget) return false;
  if (kRowsAtOnce + rows / kRowsAtOnce + width.kernel > reduction.longest_chain) return false;
  return SeparableLayout(plan, reduction).scratch_bytes <= kScratchBudget;
}

std::unique_ptr<Kernel> separable_kernel(const PoolPlan& plan, const Reduction& reduction) {
  return std::make_unique<SeparableKernel>(plan, reduction);
}

}  // namespace pyacl::cpu::pool
