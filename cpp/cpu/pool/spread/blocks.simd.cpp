// Variances of windows that take many rows and share few. Those rows are added first, straight from the
// input, which leaves little for the pass along the width.
#include "cpu/kernels.h"
#include "cpu/pool/box_grid.h"
#include "cpu/pool/spread/cross.h"
#include "cpu/pool/spread/results.h"

namespace pyacl::cpu::PYACL_TARGET::spread {
namespace {

// The rows of a window, and the elements of a tile's.
constexpr int64_t kFewestRows = 3, kMostRows = 256, kLineLength = 1024;

template <class Real>
struct Rows {
  const std::byte* lines[kMostRows];
  int64_t count;
  int64_t on_border;  // further rows, of a constant
  int64_t length;     // at least a vector
  int64_t ahead;      // the bytes to where the next window reads
  Real marker, border;
  bool centres;
};

template <class T, class Real>
PYACL_INLINE Vec<Real> load_reals(const std::byte* line, int64_t at) {
  const T* const source = reinterpret_cast<const T*>(line) + at;
  if constexpr (sizeof(T) == 1 && sizeof(Real) == 8) {
    return long_to_double<int64_t>(load_wide<int64_t>(source));
  } else {
    return real::load_real<T, Real>(source);
  }
}

// The moments of each column. Their parts are lines, `pitch` apart.
template <class T, class Real, bool Holes>
void add_rows(const Rows<Real>& rows, Real* moments, int64_t pitch) {
  using V = Vec<Real>;
  constexpr int kVectors = 4, lanes = kLanes<Real>;
  const Elements<V, Holes> elements{splat(rows.marker)};
  const int64_t count = rows.count, length = rows.length, ahead = rows.ahead;
  for (int64_t first = 0; first < length; first += kVectors * lanes) {
    int64_t at[kVectors];
    Moments<V, Holes> totals[kVectors];
    PYACL_UNROLL
    for (int i = 0; i < kVectors; ++i) {
      at[i] = std::min(first + i * lanes, length - lanes);
      totals[i] =
          elements.of(rows.on_border ? splat(rows.border) : load_reals<T, Real>(rows.lines[0], at[i]));
      totals[i].count *= Real(rows.on_border);
    }
    for (int64_t row = 0; row < count; ++row) {
      prefetch_span<kVectors * lanes * sizeof(T)>(rows.lines[row], first * sizeof(T) + ahead);
      PYACL_UNROLL
      for (int i = 0; i < kVectors; ++i) elements.add(totals[i], load_reals<T, Real>(rows.lines[row], at[i]));
    }
    PYACL_UNROLL
    for (int i = 0; i < kVectors; ++i) {
      if (!Holes) totals[i].count = splat(Real(count + rows.on_border));
      if (rows.centres) totals[i].centre();
      store(moments + at[i], totals[i].pivot), store(moments + pitch + at[i], totals[i].sum);
      store(moments + 2 * pitch + at[i], totals[i].squares);
      if (Holes) store(moments + 3 * pitch + at[i], totals[i].count);
    }
  }
}

// A unit is some columns of as many output rows as there are lanes.
template <class Real, bool Holes>
class BlockSpread : public Kernel {
  using V = Vec<Real>;
  using Between = Held<V, Holes>;
  static constexpr int64_t lanes = kLanes<Real>, kParts = Between::kParts;

 public:
  explicit BlockSpread(const PoolPlan& plan)
      : plan_(plan),
        columns_(pool::even_share(plan.output.size[kWidth],
                                  plan.output.size[kWidth] * kLineLength / plan.input.row_length())),
        chunks_(ceil_div(plan.output.size[kWidth], columns_)),
        add_rows_(with_type(plan.input.dtype, [](auto tag) -> decltype(add_rows_) {
          using T = typename decltype(tag)::type;
          if constexpr (sizeof(real::RealOf<T>) <= sizeof(Real)) return add_rows<T, Real, Holes>;
          return nullptr;
        })) {
    units = ceil_div(plan.output.rows(), lanes) * chunks_;
    unit_nanoseconds = 0.03 * sizeof(Real) * double(plan.input.elements()) / double(units);
  }

  void run(const Buffers& buffers, Range range) const override {
    const Results<Real, Holes> results(plan_, buffers.output);
    WindowLines lines;
    for (int64_t unit = range.begin; unit < range.end; ++unit) {
      write(buffers.input, results, nth_chunk(unit / chunks_, lanes, plan_.output.rows()),
            nth_chunk(unit % chunks_, columns_, plan_.output.size[kWidth]), lines);
    }
  }

 private:
  void write(const View& input, const Results<Real, Holes>& results, Range outputs, Range columns,
             WindowLines& lines) const {
    std::vector<Range> sources;
    const WindowAxis width = plan_.axes[kWidth].part(columns, sources);
    const int64_t inner = plan_.input.inner, length = std::max(width.size * inner, lanes),
                  first = std::min(sources[0].begin * inner, plan_.input.row_length() - length),
                  pitch = round_up(length, 2 * lanes) + lanes, count = columns.size() * inner;
    ScratchLayout layout;
    const int64_t added = layout.add(lanes * kParts * pitch * sizeof(Real)),
                  crossed = layout.add(length * Between::kBytes),
                  border = layout.add(inner * Between::kBytes), passed = layout.add(count * sizeof(V)),
                  finished = layout.add(lanes * round_up(count, lanes) * sizeof(Real)),
                  suffixes = layout.add(width.kernel * sizeof(Moments<V, Holes>));
    const HeldScratch memory(layout.bytes);
    const auto moments = [&](int64_t lane) {
      return reinterpret_cast<Real*>(memory.at(added)) + lane * kParts * pitch;
    };

    Rows<Real> rows;
    rows.length = length, rows.ahead = plan_.axes[kHeight].stride * input.row_stride;
    rows.marker = Holes ? Real(plan_.nodata->input.as_double(plan_.input.dtype)) : NAN;
    rows.border = Real(plan_.border_value.as_double(plan_.input.dtype));
    rows.centres = centres_pivots<Real>(plan_);
    V counts[lanes] = {splat(Real(1))};  // of each channel
    RowCursor output(plan_.output, outputs.begin);
    for (int64_t lane = 0; lane < outputs.size(); ++lane, output.advance(plan_.output)) {
      list(input, output, first * size_of(plan_.input.dtype), rows);
      add_rows_(rows, moments(lane), pitch);
      counts[0][lane] = Real(rows.count + rows.on_border);
      poll_interrupt(rows.count * length);
    }
    for (int64_t part = 0; part < kParts; ++part) {
      const Real* from[lanes];
      for (int64_t lane = 0; lane < lanes; ++lane)
        from[lane] = moments(std::min(lane, outputs.size() - 1)) + part * pitch;
      cross(from, length, reinterpret_cast<V*>(memory.at(crossed)) + part, kParts);
    }

    Moments<V, Holes> outside = Elements<V, Holes>{splat(rows.marker)}.of(splat(rows.border));
    outside.count *= counts[0];
    for (int64_t channel = 0; channel < inner; ++channel)
      counts[channel] = counts[0], Between::write(memory.at(border) + channel * Between::kBytes, outside);
    lines.list(width, memory.at(crossed) + (sources[0].begin * inner - first) * Between::kBytes,
               inner * Between::kBytes, memory.at(border));
    add_windows(lines, inner, Between{counts, 1},
                target_of<Real, Holes>(plan_, memory.at(passed), inner * sizeof(V), true),
                memory.at(suffixes));

    std::byte* to[lanes];
    for (int64_t lane = 0; lane < lanes; ++lane)
      to[lane] = memory.at(finished) + lane * round_up(count, lanes) * sizeof(Real);
    cross_back(reinterpret_cast<V*>(memory.at(passed)), count, 1, to, outputs.size());
    const pool::Box box{{}, {Range{}, Range{}, columns}, {0, inner}};
    output = RowCursor(plan_.output, outputs.begin);
    for (int64_t lane = 0; lane < outputs.size(); ++lane, output.advance(plan_.output))
      results.store_row(box, output.outer, output.depth, output.height, reinterpret_cast<Real*>(to[lane]),
                        inner);
  }

  // The rows under an output row, from `offset` bytes on.
  void list(const View& input, const RowCursor& output, int64_t offset, Rows<Real>& rows) const {
    const WindowAxis &depth = plan_.axes[kDepth], &height = plan_.axes[kHeight];
    const Window slices = depth.reads(output.depth), taps = height.reads(output.height);
    const int64_t step = input.row_stride;
    const std::byte** line = rows.lines;
    for (int64_t d = 0; d < slices.count; ++d) {
      const std::byte* const first =
          input.row<std::byte>(output.outer, depth.source(slices.start + d * depth.dilation), 0) + offset;
      for (int64_t h = 0; h < taps.count; ++h)
        *line++ = first + height.source(taps.start + h * height.dilation) * step;
    }
    rows.count = line - rows.lines;
    rows.on_border = depth.divisor(output.depth) * height.divisor(output.height) - rows.count;
  }

  const PoolPlan& plan_;
  int64_t columns_, chunks_;
  void (*add_rows_)(const Rows<Real>&, Real*, int64_t);
};

template <class Real>
KernelPtr kernel_in(const PoolPlan& plan) {
  const auto& [depth, height, width] = plan.axes;
  const double rows = double(depth.kernel) * double(height.kernel);
  const bool fills_lanes = plan.input.inner < kLanes<Real> && plan.input.row_length() >= 2 * kLanes<Real> &&
                           double(plan.output.rows()) * rows >= 4 * kLanes<Real>;
  const bool shares_few =
      double(plan.output.rows()) * rows <= 2.0 * double(plan.input.rows()) && rows >= kFewestRows;
  const Margins margins = width.margins();
  const int64_t reach = std::max({width.span(), width.stride, margins.before, margins.after});
  if (!fills_lanes || !shares_few || rows > kMostRows || reach * plan.input.inner > kLineLength ||
      width.border == Border::wrap)
    return nullptr;
  if (plan.nodata) return std::make_unique<BlockSpread<Real, true>>(plan);
  return std::make_unique<BlockSpread<Real, false>>(plan);
}

}  // namespace
}  // namespace pyacl::cpu::PYACL_TARGET::spread

pyacl::cpu::KernelPtr pyacl::cpu::PYACL_TARGET::block_spread(const PoolPlan& plan) {
  if (plan.statistic != Statistic::spread || pool::is_mostly_empty(plan)) return nullptr;
  // Reals cannot tell a 64-bit marker from its neighbours.
  if (plan.nodata &&
      (!plan.nodata->survives_float64() || (size_of(plan.input.dtype) == 8 && !is_float(plan.input.dtype))))
    return nullptr;
  return plan.spreads_in_double() ? spread::kernel_in<double>(plan) : spread::kernel_in<float>(plan);
}
