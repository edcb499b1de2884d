// Variances of small windows: the lines of a tile as reals, with their margins, and then band by band.
#include "cpu/common/cast.h"
#include "cpu/kernels.h"
#include "cpu/pool/box_grid.h"
#include "cpu/pool/spread/band.h"
#include "cpu/pool/spread/lines.h"
#include "cpu/scale/real/elements.h"

namespace pyacl::cpu::PYACL_TARGET::spread {
namespace {

using cpu::spread::counted_taps;

// The most taps of a window's row, in all its slices, and the elements of a tile's line.
constexpr int64_t kMostRowTaps = 20, kLineLength = 2048;

// Whether the windows of a row are the phases of `load_phases`.
bool is_tiled(const PoolPlan& plan) {
  const WindowAxis& width = plan.axes[kWidth];
  return plan.input.inner == 1 && width.stride == width.kernel && width.kernel <= 4 && width.dilation == 1;
}

// Otherwise each pixel is a run of its own.
bool has_runs(const PoolPlan& plan) { return plan.axes[kWidth].stride == 1 || is_tiled(plan); }

// Whether the engine is quicker: where rows are too few or too short to pay for setting up each, and for
// blocks of many taps, which it reduces axis by axis.
bool gains_nothing(const PoolPlan& plan) {
  const WindowAxis& width = plan.axes[kWidth];
  if (plan.output.size[kDepth] * plan.output.size[kHeight] == 1)
    return plan.input.inner >= 32 || plan.input.row_length() < (is_tiled(plan) ? 256 : 1024);
  const bool has_ragged_end = width.interior().size() < width.outputs;
  return is_tiled(plan) && plan.kernel_taps() > (has_ragged_end && width.outputs < 128 ? 4 : 16);
}

int64_t band_rows(const WindowAxis& height) {
  return height.dilation == 1 ? ceil_div(height.kernel, height.stride) : 1;
}

// A unit is a tile.
template <class Real>
class SmallSpread : public Kernel {
  static constexpr DType kReal = real::kDTypeOf<Real>;
  static constexpr int64_t kStrip = BandStrip<Real, 1, false>::kVectors * kLanes<Real>;

 public:
  explicit SmallSpread(const PoolPlan& plan) : plan_(plan), grid_(plan.output, tile_sizes(plan)) {
    units = grid_.units();
    unit_nanoseconds = double(grid_.sizes().elements()) *
                       (4 + plan.kernel_taps() / double(band_rows(plan.axes[kHeight]))) / kLanes<Real>;
    const Tensor& tile = grid_.sizes();
    const int64_t line = line_bytes(tile.size[kWidth]), results = tile.row_length() * sizeof(Real);
    lines_ = layout_.add(lines_of(plan, tile) * sizeof(Real*));
    staged_ = layout_.add(lines_of(plan, tile) * line);
    counted_ = layout_.add(line), border_ = layout_.add(line);
    shares_ = layout_.add(results), results_ = layout_.add(kMostBandRows * results);
  }

  // Whether its tiles fit the scratch, and even the last of a row fills vectors.
  bool suits() const {
    const int64_t inner = plan_.input.inner,
                  last = (plan_.output.size[kWidth] - 1) % grid_.sizes().size[kWidth] + 1;
    return layout_.bytes <= kScratchBudget &&
           (has_runs(plan_) ? last * inner >= 2 * kLanes<Real> : inner >= kStrip);
  }

  void run(const Buffers& buffers, Range range) const override {
    const HeldScratch memory(layout_.bytes);
    if (plan_.border() == Border::constant)
      std::fill_n(reals(memory, border_), line_bytes(grid_.sizes().size[kWidth]) / sizeof(Real),
                  border_value());
    const Range interior = plan_.axes[kWidth].interior();
    const int64_t strip = ceil_div(kStrip, plan_.input.inner);
    for (int64_t unit = range.begin; unit < range.end; ++unit) {
      // Outputs near an edge are taken apart, so that the others need no margins.
      const pool::Box box = grid_.at(unit);
      const Range all = box.ranges[kWidth];
      const Range middle{all.begin + round_up(std::max<int64_t>(interior.begin - all.begin, 0), strip),
                         all.end - round_up(std::max<int64_t>(all.end - interior.end, 0), strip)};
      const bool is_cut = middle.end - middle.begin >= strip;
      write(buffers, box, is_cut ? middle : all, memory);
      if (is_cut && all.begin < middle.begin) write(buffers, box, {all.begin, middle.begin}, memory);
      if (is_cut && middle.end < all.end) write(buffers, box, {middle.end, all.end}, memory);
    }
  }

 private:
  static int64_t lines_of(const PoolPlan& plan, const Tensor& tile) {
    return pool::positions_under(plan.axes[kDepth], tile.size[kDepth]) *
           pool::positions_under(plan.axes[kHeight], tile.size[kHeight]);
  }

  // Lines that neighbouring windows share stay in the cache, and the others are used as soon as they are
  // read.
  static Tensor tile_sizes(const PoolPlan& plan) {
    const auto& [depth, height, width] = plan.axes;
    const int64_t inner = plan.input.inner;
    Tensor tile{plan.output.dtype,
                1,
                {1, 1, pool::even_share(width.outputs, kLineLength / (inner * width.stride))},
                inner};
    const bool overlaps = height.span() > height.stride || depth.span() > depth.stride;
    const int64_t room = (overlaps ? tuning::kL2Bytes : tuning::kL1Bytes) /
                         (pool::positions_under(width, tile.size[kWidth]) * inner * int64_t{sizeof(Real)});
    if (depth.span() > depth.stride)
      tile.size[kDepth] = pool::even_share(depth.outputs, 2 * depth.span() / depth.stride);
    const int64_t rows = room / pool::positions_under(depth, tile.size[kDepth]) / height.stride;
    tile.size[kHeight] =
        std::min(round_up(pool::even_share(height.outputs, rows), band_rows(height)), height.outputs);
    return tile;
  }

  static Real* reals(const HeldScratch& memory, int64_t offset) {
    return reinterpret_cast<Real*>(memory.at(offset));
  }
  Real border_value() const { return Real(plan_.border_value.as_double(plan_.input.dtype)); }
  int64_t line_bytes(int64_t outputs) const {
    return round_up(pool::positions_under(plan_.axes[kWidth], outputs) * plan_.input.inner * sizeof(Real),
                    kVectorBytes);
  }

  static Range positions_of(const WindowAxis& axis, Range outputs) {
    const int64_t first = axis.window(outputs.begin).start;
    return {first, first + pool::positions_under(axis, outputs.size())};
  }

  // Those columns of the box.
  void write(const Buffers& buffers, const pool::Box& box, Range outputs, const HeldScratch& memory) const {
    const auto& [depth, height, width] = plan_.axes;
    const Range slices = positions_of(depth, box.ranges[kDepth]),
                rows = positions_of(height, box.ranges[kHeight]), pixels = positions_of(width, outputs);
    const bool stays = plan_.input.dtype == kReal && pixels.begin >= 0 && pixels.end <= width.size;
    const Real* const* const lines =
        list_lines(buffers.input, box.planes.begin, {slices, rows, pixels}, stays, memory);

    Columns<Real> columns = columns_of(outputs, memory);
    const int64_t per_band = band_rows(height), length = outputs.size() * plan_.input.inner;
    columns.ahead = stays ? per_band * height.stride * buffers.input.row_stride : 0;
    const auto write_rows = loop_for(columns);
    const bool is_direct = plan_.output.dtype == kReal;
    for (int64_t d = box.ranges[kDepth].begin; d < box.ranges[kDepth].end; ++d) {
      const Window taken = counted_taps(plan_.axes[kDepth], d);
      const auto target = [&, d](int64_t h) {
        return buffers.output.row<std::byte>(box.planes.begin, d, h) +
               outputs.begin * plan_.input.inner * size_of(plan_.output.dtype);
      };
      for_each_chunk(box.ranges[kHeight], per_band, [&](Range some) {
        const WindowAxis& axis = plan_.axes[kHeight];
        const int64_t first = counted_taps(axis, some.begin).start;
        Band<Real> band;
        band.lines = lines + (taken.start - slices.begin) * rows.size() + first - rows.begin;
        band.row_step = axis.dilation, band.slice_step = plan_.axes[kDepth].dilation * rows.size();
        band.slices = taken.count, band.count = some.size();
        for (int64_t i = 0; i < some.size(); ++i) {
          const auto [start, count] = counted_taps(axis, some.begin + i);
          band.outputs[i] = {{start - first, start - first + count},
                             1 / Real(count * taken.count),
                             is_direct ? reinterpret_cast<Real*>(target(some.begin + i))
                                       : reals(memory, results_) + i * length};
        }
        write_rows(band, columns);
        for (int64_t i = 0; !is_direct && i < some.size(); ++i)
          cast(kReal, memory.at(results_) + i * length * sizeof(Real), plan_.output.dtype,
               target(some.begin + i), length);
      });
    }
  }

  // The rows at those positions as reals: where they lie if the input `stays`, or else staged.
  const Real* const* list_lines(const View& input, int64_t plane, const PerAxis<Range>& positions, bool stays,
                                const HeldScratch& memory) const {
    const auto& [depth, height, width] = plan_.axes;
    const auto [slices, rows, pixels] = positions;
    const Real** const lines = reinterpret_cast<const Real**>(memory.at(lines_));
    // Whole rows that follow each other take one cast, since starting one costs as much as a short row.
    const bool joins = !stays && pixels.begin == 0 && pixels.end == width.size && rows.begin >= 0 &&
                       rows.end <= height.size && input.row_stride == plan_.input.row_bytes();
    const int64_t length = pixels.size() * plan_.input.inner,
                  pitch = joins ? length : round_up(length, kLanes<Real>);
    for (int64_t z = slices.begin, line = 0; z < slices.end; ++z) {
      const int64_t d = depth.source(z);
      for (int64_t y = rows.begin; y < rows.end; ++y, ++line) {
        const int64_t h = height.source(y);
        lines[line] = reals(memory, border_);
        if (d == kOutside || h == kOutside) continue;
        const std::byte* const row = input.row<std::byte>(plane, d, h);
        Real* const room = reals(memory, staged_) + line * pitch;
        if (joins && y == rows.begin)
          cast(plan_.input.dtype, row, kReal, reinterpret_cast<std::byte*>(room), rows.size() * length);
        lines[line] = stays   ? reinterpret_cast<const Real*>(row) + pixels.begin * plan_.input.inner
                      : joins ? room
                              : staged(row, pixels, room);
      }
    }
    return lines;
  }

  // The positions of a row that windows count.
  Range counted_pixels() const {
    const WindowAxis& width = plan_.axes[kWidth];
    return width.border == Border::exclude ? Range{0, width.size}
                                           : Range{-width.before, width.size + width.after};
  }

  // Those pixels of a row, as reals. One that does not count repeats the nearest that does.
  const Real* staged(const std::byte* row, Range pixels, Real* line) const {
    const WindowAxis& width = plan_.axes[kWidth];
    const int64_t inner = plan_.input.inner, size = size_of(plan_.input.dtype);
    const Range inside{std::max<int64_t>(pixels.begin, 0), std::min(pixels.end, width.size)},
        counted = counted_pixels();
    const auto place = [&](int64_t x) { return line + (x - pixels.begin) * inner; };
    const auto convert = [&](int64_t from, int64_t to, int64_t count) {
      cast(plan_.input.dtype, row + from * inner * size, kReal, reinterpret_cast<std::byte*>(place(to)),
           count * inner);
    };
    convert(inside.begin, inside.begin, inside.size());
    for (const Range margin : {Range{pixels.begin, inside.begin}, Range{inside.end, pixels.end}}) {
      for (int64_t x = margin.begin; x < margin.end; ++x) {
        const int64_t source = width.source(std::clamp(x, counted.begin, counted.end - 1));
        if (source == kOutside) {
          std::fill_n(place(x), inner, border_value());
        } else if (source >= inside.begin && source < inside.end) {
          inner == 1 ? void(*place(x) = *place(source)) : void(std::copy_n(place(source), inner, place(x)));
        } else {
          convert(source, x, 1);
        }
      }
    }
    return line;
  }

  Columns<Real> columns_of(Range outputs, const HeldScratch& memory) const {
    const WindowAxis& width = plan_.axes[kWidth];
    const int64_t inner = plan_.input.inner, runs = has_runs(plan_) ? 1 : outputs.size();
    Columns<Real> columns{};
    columns.runs = runs, columns.run_step = width.stride * inner,
    columns.length = outputs.size() / runs * inner;
    columns.taps = width.kernel, columns.tap_step = width.dilation * inner;
    columns.centres = sizeof(Real) == 4 && plan_.kernel_taps() > 32, columns.roots = plan_.roots;
    const Range pixels = positions_of(width, outputs), counted = counted_pixels();
    if (pixels.begin >= counted.begin && pixels.end <= counted.end) return columns;
    Real *const weights = reals(memory, counted_), *const shares = reals(memory, shares_);
    for (int64_t x = pixels.begin; x < pixels.end; ++x)
      std::fill_n(weights + (x - pixels.begin) * inner, inner, Real(x >= counted.begin && x < counted.end));
    for (int64_t x = outputs.begin; x < outputs.end; ++x)
      std::fill_n(shares + (x - outputs.begin) * inner, inner, 1 / Real(width.divisor(x)));
    columns.counted = weights, columns.shares = shares;
    return columns;
  }

  auto loop_for(const Columns<Real>& columns) const {
    switch (is_tiled(plan_) ? columns.taps : 1) {
      case 2: return columns.counted ? write_band<Real, 2, true> : write_band<Real, 2, false>;
      case 3: return columns.counted ? write_band<Real, 3, true> : write_band<Real, 3, false>;
      case 4: return columns.counted ? write_band<Real, 4, true> : write_band<Real, 4, false>;
      default: return columns.counted ? write_band<Real, 1, true> : write_band<Real, 1, false>;
    }
  }

  const PoolPlan& plan_;
  pool::BoxGrid grid_;
  ScratchLayout layout_;
  int64_t lines_, staged_, counted_, border_, shares_, results_;
};

template <class Real>
KernelPtr kernel_in(const PoolPlan& plan) {
  auto kernel = std::make_unique<SmallSpread<Real>>(plan);
  return kernel->suits() ? std::move(kernel) : nullptr;
}

}  // namespace
}  // namespace pyacl::cpu::PYACL_TARGET::spread

pyacl::cpu::KernelPtr pyacl::cpu::PYACL_TARGET::small_spread(const PoolPlan& plan) {
  using namespace spread;
  if (plan.statistic != Statistic::spread || plan.nodata || !is_float(plan.output.dtype)) return nullptr;
  const auto& [depth, height, width] = plan.axes;
  const auto is_small = [](const WindowAxis& axis) {
    return !axis.is_adaptive() && axis.kernel <= kMostRowTaps && std::max(axis.stride, axis.dilation) <= 4 &&
           std::max(axis.before, axis.after) < axis.span();
  };
  if (!std::all_of(plan.axes.begin(), plan.axes.end(), is_small) || height.kernel > kMostBandRows ||
      depth.kernel * width.kernel > kMostRowTaps || plan.input.inner > kLineLength || gains_nothing(plan))
    return nullptr;
  // Under a dilation, the pixel at the edge is no tap of every window that passes it.
  if (width.dilation > 1 && width.fully_divided().size() < width.outputs) return nullptr;
  return plan.spreads_in_double() ? kernel_in<double>(plan) : kernel_in<float>(plan);
}
