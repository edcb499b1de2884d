// The variances of a box of outputs: a pass along the width, and then down the height and the depth.
//
// Vectors lie along a pixel's channels if those are many. Otherwise the first pass gives each lane a row, or
// a piece of a long one, and the later passes have vectors along the rows.
#pragma once

#include "cpu/pool/box_grid.h"
#include "cpu/pool/row_taps.h"
#include "cpu/pool/spread/cross.h"
#include "cpu/pool/spread/results.h"

namespace pyacl::cpu::PYACL_TARGET::spread {

// Whether each window along the width is a long run of elements, which is summed by itself.
inline bool has_long_runs(const PoolPlan& plan) {
  const WindowAxis& width = plan.axes[kWidth];
  const bool has_no_border = width.border == Border::exclude || width.interior().size() == width.outputs;
  return width.kernel * plan.input.inner >= 512 && width.dilation == 1 && has_no_border &&
         (width.is_adaptive() || width.outputs <= 2 || width.kernel <= 2 * width.stride);
}

template <class Real, bool Holes>
class Tile {
  using V = Vec<Real>;
  using Between = Held<V, Holes>;
  static constexpr int64_t lanes = kLanes<Real>, kVector = sizeof(V);

 public:
  Tile(const PoolPlan& plan, const Buffers& buffers)
      : plan_(plan),
        buffers_(buffers),
        inner_(plan.input.inner),
        is_wide_(inner_ >= lanes),
        // Reals cannot tell the neighbours of a 64-bit marker from it, so missing elements become NaN.
        marks_by_bits_(Holes && size_of(plan.input.dtype) == 8 && !is_float(plan.input.dtype)),
        marker_(!Holes || marks_by_bits_ ? NAN : Real(plan.nodata->input.as_double(plan.input.dtype))),
        border_(marks_by_bits_ && plan.nodata->marks(plan.border_value)
                    ? NAN
                    : Real(plan.border_value.as_double(plan.input.dtype))),
        results_(plan, buffers.output) {
    for (const int axis : {kDepth, kHeight})
      if (!pool::is_untouched(plan.axes[axis])) last_axis_ = std::min(last_axis_, axis);
  }

  void write(const pool::Box& box) {
    box_ = box;
    for (const int axis : {kDepth, kHeight, kWidth})
      axes_[axis] = plan_.axes[axis].part(box.ranges[axis], sources_[axis]);
    pixel_vectors_ = ceil_div(box.channels.size(), lanes);
    columns_ =
        is_wide_ ? axes_[kWidth].outputs * pixel_vectors_ : ceil_div(axes_[kWidth].outputs * inner_, lanes);
    const int64_t slices = box.planes.size() * axes_[kDepth].size;
    // A few slices at a time pass along the width and down the height, while their moments are in the cache.
    slices_together_ =
        last_axis_ == kWidth ? slices : std::min(slices, ceil_div(8 * lanes, axes_[kHeight].size));
    const HeldScratch memory(lay_out());
    memory_ = memory.at(0);
    Range listed;
    for (int64_t plane = box.planes.begin; plane < box.planes.end; ++plane) {
      for_each_source(kDepth, [&](int64_t d) {
        for_each_source(kHeight,
                        [&](int64_t h) { rows_.push_back(buffers_.input.row<std::byte>(plane, d, h)); });
        if (++listed.end < slices && listed.size() < slices_together_) return;
        pool_width(), pool_heights(listed);
        rows_.clear(), listed.begin = listed.end;
      });
    }
    pool_depths();
    store_results();
  }

 private:
  template <class Body>
  void for_each_source(int axis, const Body& body) const {
    for (const Range range : sources_[axis])
      for (int64_t i = range.begin; i < range.end; ++i) body(i);
  }

  int64_t rows_together() const { return slices_together_ * axes_[kHeight].size; }
  bool has_runs() const { return !is_wide_ && has_long_runs(plan_); }
  int64_t row_bytes(int axis) const { return columns_ * (axis == last_axis_ ? kVector : Between::kBytes); }
  std::byte* rows_after(int axis) const { return memory_ + after_[axis]; }

  int64_t lay_out() {
    ScratchLayout layout;
    const int64_t slices = box_.planes.size() * axes_[kDepth].size;
    const PerAxis<int64_t> rows{box_.planes.size() * axes_[kDepth].outputs * axes_[kHeight].outputs,
                                slices * axes_[kHeight].outputs, rows_together()};
    for (int axis = kWidth; axis >= last_axis_; --axis)
      after_[axis] = layout.add(rows[axis] * row_bytes(axis));
    const WindowAxis& width = axes_[kWidth];
    const bool crosses = !is_wide_ && !has_runs();
    const int64_t held = crosses ? most_columns_read() : 0, results = crosses ? widest_lanes() * inner_ : 0;
    staged_ = layout.add(is_wide_ ? width.size * box_.channels.size() * sizeof(Real) + kVector
                                  : lanes * kStagedRun * sizeof(Real));
    crossed_ = layout.add(round_up(held * inner_, lanes) * kVector + lanes * kVector);
    passed_ = layout.add(results * Between::kBytes);
    border_line_ = layout.add(std::max(columns_, inner_ < lanes ? inner_ : 0) * Between::kBytes);
    counts_ = layout.add(columns_ * kVector);
    int64_t longest = 0;
    for (const WindowAxis& axis : axes_)
      if (axis.kernel > axis.stride && axis.outputs > 1) longest = std::max(longest, axis.kernel);
    suffixes_ = layout.add(longest * sizeof(Moments<V, Holes>));
    return layout.bytes;
  }

  Target<V, Holes> target(int axis, std::byte* first, int64_t step) const {
    return target_of<Real, Holes>(plan_, first, step, axis == last_axis_);
  }

  // `count` elements as reals: where they lie, or else in `room`.
  const Real* reals(const std::byte* elements, int64_t count, Real* room, bool may_stay = true) const {
    if (plan_.input.dtype == real::kDTypeOf<Real> && may_stay) return reinterpret_cast<const Real*>(elements);
    cast(plan_.input.dtype, elements, real::kDTypeOf<Real>, reinterpret_cast<std::byte*>(room), count);
    for (int64_t i = 0; marks_by_bits_ && i < count; ++i)
      room[i] = load_as<uint64_t>(elements + 8 * i) == plan_.nodata->input.bits ? NAN : room[i];
    return room;
  }

  const std::byte* pixel(const std::byte* row, int64_t column) const {
    return row + (column * inner_ + box_.channels.begin) * size_of(plan_.input.dtype);
  }

  void pool_width() {
    std::fill_n(reinterpret_cast<V*>(memory_ + border_line_), is_wide_ ? pixel_vectors_ : inner_,
                splat(border_));
    if (is_wide_) return pool_pixels();
    if (has_runs()) return pool_runs();
    const WindowAxis& width = plan_.axes[kWidth];
    const Range columns = box_.ranges[kWidth], inside = pieced_columns();
    if (inside.size() == 0) return pool_rows(columns);
    pool_rows({columns.begin, inside.begin}), pool_rows({inside.end, columns.end});

    const int64_t length = ceil_div(inside.size(), lanes);
    std::vector<Range> sources;
    const WindowAxis piece = width.part({inside.begin, inside.begin + length}, sources);
    lines_.list(piece, memory_ + crossed_, inner_ * kVector, nullptr);
    for (size_t row = 0; row < rows_.size(); ++row) {
      const std::byte* from[lanes];
      std::byte* to[lanes];
      for (int64_t lane = 0; lane < lanes; ++lane) {
        const int64_t skipped = std::min(lane * length, inside.size() - length);
        from[lane] = pixel(rows_[row], skipped * width.stride);
        to[lane] = rows_after(kWidth) + row * row_bytes(kWidth) +
                   (inside.begin - columns.begin + skipped) * inner_ * sizeof(Real);
      }
      pool_lanes(sources, from, to, lanes);
    }
  }

  // The outputs of a few long rows that are cut into a piece for each lane.
  Range pieced_columns() const {
    const Range columns = box_.ranges[kWidth], interior = plan_.axes[kWidth].interior();
    const Range inside{std::max(columns.begin, interior.begin), std::min(columns.end, interior.end)};
    return last_axis_ == kWidth && 2 * rows_together() <= lanes && inside.size() >= 2 * lanes ? inside
                                                                                              : Range{};
  }

  // The most outputs of one call of pool_lanes.
  int64_t widest_lanes() const {
    const Range columns = box_.ranges[kWidth], inside = pieced_columns();
    if (inside.size() == 0) return columns.size();
    return std::max({ceil_div(inside.size(), lanes), inside.begin - columns.begin, columns.end - inside.end});
  }

  // By one call of pool_lanes. Windows in a mirrored margin read all that lies between them and the edge.
  int64_t most_columns_read() const {
    const WindowAxis& width = plan_.axes[kWidth];
    const Margins margins = width.margins();
    return std::min(width.size, std::max({pool::positions_under(width, widest_lanes()), margins.before + 1,
                                          margins.after + 1}));
  }

  void pool_rows(Range columns) {
    if (columns.size() == 0) return;
    std::vector<Range> sources;
    lines_.list(plan_.axes[kWidth].part(columns, sources), memory_ + crossed_, inner_ * kVector,
                memory_ + border_line_);
    for_each_chunk({0, int64_t(rows_.size())}, lanes, [&](Range rows) {
      const std::byte* from[lanes];
      std::byte* to[lanes];
      for (int64_t lane = 0; lane < lanes; ++lane) {
        const int64_t row = std::min(rows.begin + lane, rows.end - 1);
        from[lane] = rows_[row];
        to[lane] = rows_after(kWidth) + row * row_bytes(kWidth) +
                   (columns.begin - box_.ranges[kWidth].begin) * inner_ * sizeof(Real);
      }
      pool_lanes(sources, from, to, rows.size());
    });
  }

  // The windows of `lines_` along a row for each lane, of which the first `used` are wanted.
  void pool_lanes(const std::vector<Range>& sources, const std::byte* const* from, std::byte* const* to,
                  int64_t used) {
    V* crossed = reinterpret_cast<V*>(memory_ + crossed_);
    for (const Range source : sources) {
      for_each_chunk({source.begin * inner_, source.end * inner_}, kStagedRun, [&](Range run) {
        const Real* rows[lanes];
        for (int64_t lane = 0; lane < lanes; ++lane) {
          Real* const room = reinterpret_cast<Real*>(memory_ + staged_) + lane * kStagedRun;
          rows[lane] = lane < used
                           ? reals(from[lane] + run.begin * size_of(plan_.input.dtype), run.size(), room)
                           : rows[0];
        }
        cross(rows, run.size(), crossed);
        crossed += run.size();
      });
    }
    const int64_t parts = last_axis_ == kWidth ? 1 : Between::kParts,
                  count = int64_t(lines_.windows.size()) * inner_;
    add_windows(lines_, inner_, Elements<V, Holes>{splat(marker_)},
                target(kWidth, memory_ + passed_, inner_ * parts * kVector), memory_ + suffixes_);
    cross_back(reinterpret_cast<V*>(memory_ + passed_), count, parts, to, used);
  }

  void pool_pixels() {
    const int64_t channels = box_.channels.size(), step = pixel_vectors_ * row_bytes(kWidth) / columns_;
    // A last vector that is part empty reads on, which only a copy allows.
    const bool stays =
        plan_.input.dtype == real::kDTypeOf<Real> && channels % lanes == 0 && sources_[kWidth].size() == 1;
    for (size_t row = 0; row < rows_.size(); ++row) {
      Real* room = reinterpret_cast<Real*>(memory_ + staged_);
      if (stays || row == 0) {
        lines_.list(axes_[kWidth], stays ? pixel(rows_[row], sources_[kWidth][0].begin) : memory_ + staged_,
                    (stays ? inner_ : channels) * sizeof(Real), memory_ + border_line_);
      }
      for (size_t i = 0; !stays && i < sources_[kWidth].size(); ++i) {
        for_each_chunk(sources_[kWidth][i], channels == inner_ ? kMaxExtent : 1, [&](Range pixels) {
          reals(pixel(rows_[row], pixels.begin), pixels.size() * channels, room, false);
          room += pixels.size() * channels;
        });
      }
      add_windows(lines_, pixel_vectors_, Elements<V, Holes>{splat(marker_)},
                  target(kWidth, rows_after(kWidth) + row * row_bytes(kWidth), step), memory_ + suffixes_);
    }
  }

  void pool_runs() {
    const Range columns = box_.ranges[kWidth];
    for (size_t row = 0; row < rows_.size(); ++row) {
      const auto results = target(kWidth, rows_after(kWidth) + row * row_bytes(kWidth), 0);
      Moments<V, Holes> some{{}, {}, {}, splat(Real(1))};
      for (int64_t column = columns.begin, at = 0; column < columns.end; ++column) {
        Moments<double, true> totals[lanes];
        std::fill_n(totals, inner_, Moments<double, true>{});
        add_run(rows_[row], plan_.axes[kWidth].inside(column), totals);
        for (int64_t channel = 0; channel < inner_; ++channel, ++at) {
          Moments<double, true>& total = totals[channel];
          if (sizeof(Real) == 4) total.move_to(float(total.pivot + total.sum / std::max(total.count, 1.0)));
          some.pivot[at % lanes] = Real(total.pivot), some.sum[at % lanes] = Real(total.sum);
          some.squares[at % lanes] = Real(total.squares), some.count[at % lanes] = Real(total.count);
          if (at % lanes == lanes - 1 || at + 1 == columns.size() * inner_)
            results.write(0, at / lanes, some);
        }
      }
    }
  }

  // Adds a window's elements to the totals of their channels. Vectors add up a stretch at a time, so that no
  // sum in them is long.
  void add_run(const std::byte* row, Window window, Moments<double, true>* totals) const {
    const int64_t inner = inner_, group = inner * lanes;
    const Elements<V, Holes> elements{splat(marker_)};
    for_each_chunk({0, window.count * inner}, lanes * kStagedRun / group * group, [&](Range run) {
      const Real* const values = reals(pixel(row, window.start) + run.begin * size_of(plan_.input.dtype),
                                       run.size(), reinterpret_cast<Real*>(memory_ + staged_));
      const int64_t groups = run.size() / group;
      for (int64_t first = 0; groups > 0 && first < group; first += lanes) {
        Moments<V, Holes> total = elements.of_vectors(values + first, groups, group);
        const int64_t joined = lanes % inner == 0 ? inner : lanes;
        if (joined < lanes) total = total.across_lanes(joined);
        for (int64_t lane = 0; lane < joined; ++lane) {
          const int64_t channel = joined < lanes ? lane : (first + lane) % inner;
          totals[channel].add({total.pivot[lane], total.sum[lane], total.squares[lane], total.count[lane]});
        }
      }
      for (int64_t channel = 0; channel < inner; ++channel) {
        Moments<double, true> total = totals[channel];  // in registers
        for (int64_t i = groups * group + channel; i < run.size(); i += inner) {
          const bool is_missing =
              Holes && (values[i] == marker_ || (values[i] != values[i] && marker_ != marker_));
          if (!is_missing) total.add({values[i], values[i] - values[i], 0, 1});
        }
        totals[channel] = total;
      }
      poll_interrupt(run.size());
    });
  }

  void pool_heights(Range slices) {
    if (last_axis_ == kWidth) return;
    Real* const counts = reinterpret_cast<Real*>(memory_ + counts_);
    const int64_t pixel = is_wide_ ? pixel_vectors_ * lanes : inner_;
    std::fill_n(counts, columns_ * lanes, 1);
    for (int64_t x = 0; x < axes_[kWidth].outputs; ++x)
      std::fill_n(counts + x * pixel, pixel, Real(axes_[kWidth].divisor(x)));

    const int64_t held = row_bytes(kWidth), heights = axes_[kHeight].outputs, pooled = row_bytes(kHeight);
    for (int64_t slice = slices.begin; slice < slices.end; ++slice)
      pool_lines(kHeight, rows_after(kWidth) + (slice - slices.begin) * axes_[kHeight].size * held, held, 1,
                 rows_after(kHeight) + slice * heights * pooled, pooled);
  }

  void pool_depths() {
    const int64_t heights = axes_[kHeight].outputs, pooled = row_bytes(kHeight);
    for (int64_t plane = 0; last_axis_ == kDepth && plane < box_.planes.size(); ++plane) {
      for (int64_t h = 0; h < heights; ++h) {
        pool_lines(kDepth, rows_after(kHeight) + (plane * axes_[kDepth].size * heights + h) * pooled,
                   heights * pooled, axes_[kHeight].divisor(h),
                   rows_after(kDepth) + (plane * axes_[kDepth].outputs * heights + h) * row_bytes(kDepth),
                   heights * row_bytes(kDepth));
      }
    }
  }

  // Each element of a line stands for `factor` times its column's taps.
  void pool_lines(int axis, const std::byte* first, int64_t step, int64_t factor, std::byte* results,
                  int64_t result_step) {
    const Between source{reinterpret_cast<V*>(memory_ + counts_), Real(factor)};
    for (int64_t column = 0; axes_[axis].border == Border::constant && column < columns_; ++column) {
      Moments<V, Holes> border = Elements<V, Holes>{splat(marker_)}.of(splat(border_));
      border.count *= source.counts[column] * source.factor;
      Between::write(memory_ + border_line_ + column * Between::kBytes, border);
    }
    lines_.list(axes_[axis], first, step, memory_ + border_line_);
    add_windows(lines_, columns_, source, target(axis, results, result_step), memory_ + suffixes_);
  }

  void store_results() const {
    Real* results = reinterpret_cast<Real*>(rows_after(last_axis_));
    for (int64_t plane = box_.planes.begin; plane < box_.planes.end; ++plane) {
      for (int64_t d = box_.ranges[kDepth].begin; d < box_.ranges[kDepth].end; ++d) {
        for (int64_t h = box_.ranges[kHeight].begin; h < box_.ranges[kHeight].end;
             ++h, results += columns_ * lanes)
          results_.store_row(box_, plane, d, h, results, is_wide_ ? pixel_vectors_ * lanes : inner_);
      }
    }
  }

  // Elements of a row. Not a power of two, so that rows share no cache set.
  static constexpr int64_t kStagedRun = 528;

  const PoolPlan& plan_;
  const Buffers& buffers_;
  const int64_t inner_;
  const bool is_wide_, marks_by_bits_;
  const Real marker_, border_;
  const Results<Real, Holes> results_;
  int last_axis_ = kWidth;

  pool::Box box_;
  PerAxis<WindowAxis> axes_;  // of the box's part, which reads `sources_`
  PerAxis<std::vector<Range>> sources_;
  std::vector<const std::byte*> rows_;  // of the slices that pass together
  int64_t slices_together_ = 0;
  WindowLines lines_;
  int64_t pixel_vectors_ = 0, columns_ = 0;  // the vectors of a wide pixel, and of a row of outputs

  std::byte* memory_ = nullptr;
  PerAxis<int64_t> after_{};  // the rows that each pass leaves
  int64_t staged_ = 0, crossed_ = 0, passed_ = 0, border_line_ = 0, counts_ = 0, suffixes_ = 0;
};

}  // namespace pyacl::cpu::PYACL_TARGET::spread
