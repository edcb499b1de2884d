#include "cpu/pool/separable/axis_pass.h"

#include <numeric>

#include "cpu/kernel.h"
#include "cpu/pool/row_taps.h"

namespace pyacl::cpu::pool {
namespace {

// A loop takes few taps if they come from memory, or would all fall in one set of the nearest cache.
constexpr int64_t kFewTaps = 8;

// Windows so many outputs apart have their taps in step.
int64_t phases(const WindowAxis& axis) { return axis.dilation / std::gcd(axis.dilation, axis.stride); }

// Calls `loop(args, first_line)`. Input lines shorter than a vector are read as whole vectors if the
// array goes on behind them, and from copies otherwise.
template <class Loop>
void loop_safely(const Reduction& r, const Slab& slab, LoopArgs args, const Loop& loop) {
  if (args.length >= r.lanes) return loop(args, 0);
  const int64_t bytes = args.length * r.input_size, vector = r.lanes * r.input_size;
  args.length = r.lanes;
  if (args.tap_count == 0) return loop(args, 0);
  const int64_t reach = *std::max_element(args.taps, args.taps + args.tap_count) +
                        std::max<int64_t>((args.lines - 1) * args.source_step, 0) + vector;
  if (slab.readable_end && reach <= slab.readable_end - args.source) return loop(args, 0);

  constexpr int64_t kLines = 16;
  alignas(64) std::byte copies[kTapsAtOnce * kLines * kWidestVector];
  int64_t offsets[kTapsAtOnce];
  const int64_t lines = std::min(kLines, args.lines);
  std::memset(copies, 0, args.tap_count * lines * vector);
  LoopArgs part = args;
  part.source = copies;
  part.source_step = vector;
  part.taps = offsets;
  part.fresh_taps = 0;
  for (int64_t first = 0; first < args.lines; first += lines) {
    part.lines = std::min(lines, args.lines - first);
    part.target = args.target + first * args.target_step;
    for (int64_t tap = 0; tap < args.tap_count; ++tap) {
      offsets[tap] = tap * lines * vector;
      copy_short_lines(args.source + (first * args.source_step + args.taps[tap]), copies + offsets[tap],
                       bytes, {part.lines, args.source_step, vector});
    }
    loop(part, first);
  }
}

// Turns a running total of any number of taps into loops of a few.
class Scanner {
 public:
  Scanner(const Reduction& r, const AxisTile& tile, const Slab& slab, const LoopArgs& lines, std::byte* state)
      : r_(r), tile_(tile), slab_(slab), args_(lines), scan_{stops_, 0, false, state, false, false} {
    args_.taps = taps_;
    const bool crowds = slab.outgrows_caches || slab.tap_step % 4096 == 0;
    most_taps_ = crowds && tile.taps.size() > kTapsAtOnce ? kFewTaps : kTapsAtOnce;
  }

  void start(bool joins_targets) { scan_.joins_target = joins_targets, scan_.resumes = false; }

  // The taps from `position` up to `end`, or down to it.
  void join(int64_t position, int64_t end, int64_t step) {
    const Range held = tile_.held[0];
    for (; position != end; position += step) {
      if (args_.tap_count == most_taps_) flush(true);
      const bool is_plain = position >= held.begin && position < held.end;
      taps_[args_.tap_count++] = (is_plain ? position - held.begin : tile_.slot(position)) * slab_.tap_step;
    }
  }

  void store(int64_t output) {
    if (scan_.stop_count == kTapsAtOnce) flush(true);
    stops_[scan_.stop_count++] = {args_.tap_count, (output - tile_.outputs.begin) * slab_.output_step};
  }

  void finish() {
    if (scan_.stop_count > 0) flush(false);
  }

 private:
  void flush(bool suspends) {
    if (suspends) stops_[scan_.stop_count++] = {args_.tap_count, kNowhere};
    scan_.suspends = suspends;
    const Reduction::ScanLoop loop = slab_.is_input ? r_.scan_input : r_.scan_totals;
    loop_safely(r_, slab_, args_, [&](const LoopArgs& safe, int64_t line) {
      PrefixScan scan = scan_;
      scan.state += 2 * line * r_.vector_bytes();
      loop(safe, scan, r_.constants);
    });
    scan_.resumes = true;
    args_.tap_count = scan_.stop_count = 0;
  }

  const Reduction& r_;
  const AxisTile& tile_;
  const Slab& slab_;
  LoopArgs args_;
  int64_t most_taps_, taps_[kTapsAtOnce];
  PrefixScan::Stop stops_[kTapsAtOnce + 1];
  PrefixScan scan_;
};

// Van Herk's way: a group of windows that all hold the first one's last tap meet there. Nothing is
// subtracted, so no value reaches a window that does not hold it.
//
//   taps       0 1 2 3 4 5
//   output 2       # # > >      # shared
//   output 1     < # # >        < joined on the way up, and stored
//   output 0   < < # #          > joined on the way down, and added
void scan_windows(const AxisTile& tile, Scanner& scanner) {
  const int64_t step = tile.axis.dilation, most = sharing_windows(tile.axis, tile.taps.size());
  const int64_t apart = most > 1 ? phases(tile.axis) : 1;
  const Range interior = tile.interior();
  const int64_t stride = tile.axis.stride, origin = tile.taps.begin * step - tile.axis.before,
                taps = tile.taps.size();
  const auto reads = [&](int64_t output) {
    return output >= interior.begin && output < interior.end ? Window{origin + output * stride, taps}
                                                             : tile.reads(output);
  };
  const auto end_of = [&](Window window) { return window.start + window.count * step; };
  for (int64_t phase = 0; phase < std::min(apart, tile.outputs.size()); ++phase) {
    for (int64_t first = tile.outputs.begin + phase, last; first < tile.outputs.end; first = last + apart) {
      Window window = reads(first);
      const int64_t meeting = end_of(window);
      for (last = first; most > 1 && window.count > 0 && last + apart < tile.outputs.end; last += apart) {
        const Window next = reads(last + apart);
        if (next.count == 0 || next.start >= meeting) break;
        window = next;
      }

      scanner.start(false);
      scanner.join(window.start, meeting, step);
      scanner.store(last);
      for (int64_t output = last - apart, top = window.start; output >= first; output -= apart) {
        const int64_t start = reads(output).start;
        scanner.join(std::exchange(top, start) - step, start - step, -step);
        scanner.store(output);
      }
      scanner.finish();

      scanner.start(true);
      for (int64_t output = first + apart, bottom = meeting; output <= last; output += apart) {
        const int64_t end = end_of(reads(output));
        scanner.join(std::exchange(bottom, end), end, step);
        if (end != meeting) scanner.store(output);
      }
      scanner.finish();
    }
  }
}

}  // namespace

int64_t sharing_windows(const WindowAxis& axis, int64_t taps) {
  if (axis.is_adaptive() || axis.outputs < 3) return 1;
  const int64_t apart = phases(axis), fresh = apart * axis.stride / axis.dilation;
  return taps >= 3 * fresh + 4 ? ceil_div(taps, fresh) * apart : 1;
}

void reduce_layers(const Reduction& r, const AxisTile& tile, const Slab& slab, const int64_t* layers,
                   int64_t layer_count) {
  const Reduction::Loop loop = slab.is_input ? r.reduce_input : r.reduce_totals;
  for_each_alike(tile.outputs, tile.interior(), [&](Range alike) {
    const Window window = tile.reads(alike.begin);
    int64_t taps[kTapsAtOnce], count = 0;
    for (int64_t i = 0; i < window.count; ++i) {
      const int64_t line = tile.slot(window.start + i * tile.axis.dilation) * slab.tap_step;
      for (int64_t layer = 0; layer < layer_count; ++layer) taps[count++] = line + layers[layer];
    }
    LoopArgs args{slab.source,
                  slab.target + (alike.begin - tile.outputs.begin) * slab.output_step,
                  {taps, count},
                  slab.length,
                  r.neutral};
    if (slab.ahead && window.count <= kFewTaps) {
      args.fresh_taps = std::min(window.count, fresh_reads(tile.axis)) * layer_count;
      args.ahead = slab.ahead;
    }
    const Lines along{alike.size(), tile.axis.stride * slab.tap_step, slab.output_step};
    for_each_line(args, slab.outer, [&](const LoopArgs& block) {
      block_loop(block, along, slab.inner, [&](const LoopArgs& lines) {
        loop_safely(r, slab, lines, [&](const LoopArgs& safe, int64_t) { loop(safe, r.constants); });
      });
    });
  });
}

void reduce_axis(const Reduction& r, const AxisTile& tile, Slab slab, std::byte* state) {
  const int64_t taps = std::min(tile.taps.size(), tile.axis.most_reads());
  constexpr int64_t kOnlyLayer = 0;
  if (taps <= kTapsAtOnce && sharing_windows(tile.axis, taps) == 1)
    return reduce_layers(r, tile, slab, &kOnlyLayer, 1);

  // As much of the slab at a time as the state has room for.
  if (slab.outer.count > slab.inner.count) std::swap(slab.inner, slab.outer);
  const int64_t room = kScanStateBytes / 2 / r.vector_bytes(), vectors = ceil_div(slab.length, r.lanes);
  const int64_t parts = ceil_div(vectors, room - 8), lines = std::max<int64_t>(room / vectors, 1);
  const auto part_begin = [&](int64_t part) {
    return part == parts ? slab.length : vectors * part / parts / 4 * 4 * r.lanes;
  };
  const int64_t source_size = slab.is_input ? r.input_size : r.total_size;
  for_each_line({slab.source, slab.target, kNoTaps, 0, r.neutral}, slab.outer, [&](const LoopArgs& block) {
    for (int64_t line = 0; line < slab.inner.count; line += lines) {
      for (int64_t part = 0; part < parts; ++part) {
        LoopArgs args = with_lines(block, slab.inner);
        const int64_t begin = part_begin(part);
        args.source += line * args.source_step + begin * source_size;
        args.target += line * args.target_step + begin * r.total_size;
        args.lines = std::min(lines, args.lines - line);
        args.length = part_begin(part + 1) - begin;
        Scanner scanner(r, tile, slab, args, state);
        scan_windows(tile, scanner);
        poll_interrupt(taps * args.lines * args.length);
      }
    }
  });
}

}  // namespace pyacl::cpu::pool
