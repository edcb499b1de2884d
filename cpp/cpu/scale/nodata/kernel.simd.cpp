// A unit is a tile of a strip of output rows. Rows of the input are joined first, and then columns, with the
// same bits in each of three ways. Wide pixels fill vectors as they are. Narrow ones are shuffled if they
// have few taps. Otherwise a strip has as many rows as a vector has lanes, and is transposed so that they
// fill it.
#include "cpu/kernels.h"

#include "cpu/scale/nodata/columns.h"
#include "cpu/scale/nodata/rows.h"
#include "cpu/scale/real/stages.h"
#include "plan/scale/whole_weights.h"

namespace pyacl::cpu::PYACL_TARGET::nodata {
namespace {

// The size of a tile and of its pixels, the multiple of its columns, and the most taps that float32 sums
// well.
constexpr int64_t kTileElements = 1024, kMostChannels = 128, kColumnGroup = 32, kMostTapsInFloat = 256;

enum class Way { wide, shuffled, transposed };

Way way_of(const ScalePlan& plan, int lanes) {
  constexpr double kMostShuffles = 10;        // for a vector
  constexpr int64_t kLongestTable = 1 << 16;  // elements of a row that is shuffled
  const int64_t inner = plan.input.inner;
  if (inner >= lanes) return Way::wide;
  const bool fills_lanes = inner < 3 * plan.output.rows();
  const double shuffles = real::shuffles_per_vector(plan, kVectorBytes / lanes);
  if (shuffles <= (fills_lanes ? kMostShuffles : kColumnGroup) && plan.output.row_length() <= kLongestTable)
    return Way::shuffled;
  return fills_lanes ? Way::transposed : Way::wide;
}

bool has_valid_border(const ScalePlan& plan) {
  return plan.has_constant_border() && !plan.nodata->marks(plan.border_element);
}

template <class Real, bool KeepsFlatRegions>
class NodataScale : public Kernel {
  using Sum = Total<Real, KeepsFlatRegions>;
  using V = Vec<Real>;
  static constexpr int lanes = kLanes<Real>;

 public:
  NodataScale(const ScalePlan& plan, AxisWeights weights)
      : plan_(plan),
        across_(plan.axes[kWidth]),
        way_(way_of(plan, lanes)),
        strip_rows_(way_ == Way::transposed ? lanes : 1),
        slabs_(ceil_div(plan.input.inner, kMostChannels)),
        slab_(ceil_div(plan.input.inner, slabs_)),
        pixels_(round_up(kTileElements / (way_ == Way::transposed ? 2 : 1) / slab_, kColumnGroup)),
        room_(round_up(pixels_ * slab_ + 8 * lanes, 1024 / sizeof(Real)) + 64 / sizeof(Real)),
        has_border_(has_valid_border(plan)),
        weights_(weights[kWidth].begin(), weights[kWidth].end()),
        deep_weights_(std::move(weights[kDepth])),
        down_weights_(std::move(weights[kHeight])),
        lines_(plan),
        join_rows_(plan, KeepsFlatRegions, room_) {
    cut_tiles();
    if (way_ == Way::shuffled) shuffler_.emplace(plan, weights_, tiles_, room_);
    if (way_ == Way::shuffled && has_border_) {
      for (int64_t x = 0; x < across_.outputs; ++x)
        outside_.insert(outside_.end(), slab_, Real(across_.outside_of(x)));
      outside_.resize(outside_.size() + lanes);
    }
    units = ceil_div(plan.output.rows(), strip_rows_) * slabs_ * int64_t(tiles_.size());
    unit_nanoseconds = double(plan.input.elements() + plan.output.elements()) / 3 / double(units);
  }

  int64_t table_bytes() const override {
    return int64_t((weights_.size() + outside_.size()) * sizeof(Real) + tiles_.size() * sizeof(Tile) +
                   (deep_weights_.size() + down_weights_.size()) * sizeof(double)) +
           (shuffler_ ? shuffler_->table_bytes() : 0);
  }

  void run(const Buffers& buffers, Range range) const override {
    const int64_t of_strip = strip_rows_ * room_, of_totals = Sum::kParts * of_strip,
                  of_lines = RowJoiner<Real>::kGroup * room_;
    Real* const memory =
        reinterpret_cast<Real*>(scratch((2 * of_totals + 2 * of_strip + of_lines) * sizeof(Real)));
    const Space space{memory, memory + of_totals, memory + 2 * of_totals,
                      memory + 2 * (of_totals + of_strip)};
    const int64_t tiles = int64_t(tiles_.size());
    int64_t slab = range.begin % slabs_, tile = range.begin / slabs_ % tiles;
    RowCursor row(plan_.output, range.begin / slabs_ / tiles * strip_rows_);
    Strip strip;
    for (int64_t unit = range.begin; unit < range.end; ++unit) {
      if (unit == range.begin || slab + tile == 0) locate(buffers, row, strip);
      run_tile(strip, tile, {slab * slab_, std::min((slab + 1) * slab_, plan_.input.inner)}, space);
      if (++slab == slabs_) {
        slab = 0;
        ++tile;
      }
      if (tile == tiles) tile = 0;
    }
  }

 private:
  // Lines are `room_` long. Transposed ones are as long as a strip's together.
  struct Space {
    Real *rows, *columns;  // totals: as rows are joined, and transposed
    Real* means;           // dividends and divisors
    Real* lines;
  };

  struct Strip {
    std::vector<RowTap<Real>> taps[lanes];
    std::byte* results[lanes];
    int rows;
    V outside;
  };

  void cut_tiles() {
    for (int64_t x = 0; x < across_.outputs; ++x) {
      const Range taps{across_.first[x], int64_t{across_.first[x]} + across_.count[x]};
      if (!tiles_.empty()) {
        Tile& last = tiles_.back();
        const Range both{std::min(last.sources.begin, taps.begin), std::max(last.sources.end, taps.end)};
        if (both.size() <= pixels_ && last.outputs.size() < pixels_) {
          last = {{last.outputs.begin, x + 1}, both};
          continue;
        }
      }
      tiles_.push_back({{x, x + 1}, taps});
    }
  }

  // Leaves `row` at the next strip.
  void locate(const Buffers& buffers, RowCursor& row, Strip& strip) const {
    const AxisTaps &deep = plan_.axes[kDepth], &down = plan_.axes[kHeight];
    strip.outside = V{};
    for (int lane = 0; lane < strip_rows_; ++lane) strip.taps[lane].clear();
    for (strip.rows = 0; strip.rows < strip_rows_ && row.outer < plan_.output.outer;
         row.advance(plan_.output)) {
      const int lane = strip.rows++;
      strip.results[lane] = row.in<std::byte>(buffers.output);
      if (has_border_)
        strip.outside[lane] = Real(either(deep.outside_of(row.depth), down.outside_of(row.height)));
      deep.for_each_tap(row.depth, deep_weights_, [&](int64_t depth, double share) {
        down.for_each_tap(row.height, down_weights_, [&](int64_t height, double weight) {
          strip.taps[lane].push_back(
              {buffers.input.row<std::byte>(row.outer, depth, height), Real(Sum::kWhole * share * weight)});
        });
      });
    }
    if (way_ != Way::transposed) strip.outside = splat(Real(strip.outside[0]));
  }

  // Calls `body(elements of a row, how many came before)` for the runs that some pixels' channels make.
  template <class Body>
  PYACL_INLINE void for_each_run(Range pixels, Range channels, int64_t width, const Body& body) const {
    for (int64_t pixel = pixels.begin, count; pixel < pixels.end; pixel += count) {
      const int64_t at = pixel < width ? pixel : pixel - width,
                    begin = at * plan_.input.inner + channels.begin;
      count = slabs_ > 1 ? 1 : std::min(pixels.end - pixel, width - at);
      body(Range{begin, begin + count * channels.size()}, (pixel - pixels.begin) * channels.size());
    }
  }

  void run_tile(const Strip& strip, int64_t index, Range channels, const Space& space) const {
    const Tile& tile = tiles_[index];
    const int64_t length = tile.outputs.size() * channels.size();
    Sum waiting[kMostChannels];  // only a tile of one output has more sources than fit
    for (int64_t begin = tile.sources.begin; begin == tile.sources.begin || begin < tile.sources.end;
         begin += pixels_) {
      const Range pixels{begin, std::min(begin + pixels_, tile.sources.end)};
      for (int lane = 0; lane < strip_rows_; ++lane) {
        for_each_run(pixels, channels, across_.size, [&](Range elements, int64_t before) {
          poll_interrupt(int64_t(strip.taps[lane].size()) * elements.size() / lanes);
          join_rows_(strip.taps[lane], elements, space.rows + lane * Sum::kParts * room_ + before,
                     space.lines);
        });
      }
      switch (way_) {
        case Way::wide:
          join_columns(space.rows, room_, channels.size(), pixels, tile, strip, waiting, space.means);
          break;
        case Way::shuffled: shuffle_columns(index, length, strip, space); break;
        case Way::transposed:
          for (int part = 0; part < Sum::kParts; ++part)
            transpose_strip<true>(space.rows + part * room_, Sum::kParts * room_,
                                  pixels.size() * channels.size(), space.columns + part * lanes * room_);
          join_columns(space.columns, lanes * room_, lanes * channels.size(), pixels, tile, strip, waiting,
                       space.rows);
      }
    }
    for (int part = 0; way_ == Way::transposed && part < 2; ++part)
      transpose_strip<false>(space.means + part * room_, 2 * room_, length,
                             space.rows + part * lanes * room_);
    const int64_t size = size_of(plan_.output.dtype);
    for (int lane = 0; lane < strip.rows; ++lane) {
      for_each_run(tile.outputs, channels, across_.outputs, [&](Range elements, int64_t before) {
        Real* const sums = space.means + 2 * lane * room_ + before;
        lines_.write_means(sums, sums + room_, elements.size(), strip.results[lane] + elements.begin * size);
      });
    }
  }

  // From rows that lie `stride` apart to a vector for each of their columns, or back.
  template <bool ToColumns>
  static void transpose_strip(Real* rows, int64_t stride, int64_t length, Real* columns) {
    for (int64_t x = 0; x < length; x += lanes) {
      const auto place = [&](bool is_row, int i) PYACL_INLINED {
        return is_row ? rows + i * stride + x : columns + (x + i) * lanes;
      };
      V square[lanes];
      PYACL_UNROLL
      for (int i = 0; i < lanes; ++i) square[i] = load(place(ToColumns, i));
      transpose(square);
      PYACL_UNROLL
      for (int i = 0; i < lanes; ++i) store(place(!ToColumns, i), square[i]);
    }
  }

  PYACL_INLINE Sum border_total(V rows_outside, V columns_outside) const {
    const V outside = either(rows_outside, columns_outside);
    Sum sum{};
    sum.add_element(outside * Real(Sum::kWhole), splat(Real(plan_.border_value)), outside != 0);
    return sum;
  }

  void shuffle_columns(int64_t index, int64_t length, const Strip& strip, const Space& space) const {
    const auto run_from = [&](auto start) { (*shuffler_)(index, length, space.rows, start, space.means); };
    if (!has_border_) return run_from([](int64_t) PYACL_INLINED { return Sum{}; });
    const Real* const outside = &outside_[tiles_[index].outputs.begin * slab_];
    run_from([&](int64_t x) PYACL_INLINED { return border_total(strip.outside, load(outside + x)); });
  }

  // The last vector of a pixel may spill into the next, which is written after it.
  PYACL_NOINLINE void join_columns(const Real* columns, int64_t room, int64_t pitch, Range pixels,
                                   const Tile& tile, const Strip& strip, Sum* waiting, Real* means) const {
    const bool starts = pixels.begin == tile.sources.begin, ends = pixels.end == tile.sources.end;
    for (int64_t x = tile.outputs.begin; x < tile.outputs.end; ++x, means += pitch) {
      const int64_t first = across_.first[x] - pixels.begin, skipped = std::max<int64_t>(-first, 0);
      const int64_t count = std::min<int64_t>(across_.count[x], pixels.size() - first) - skipped;
      const Real *const weights = &weights_[x * across_.width] + skipped, *const taps =
                                                                              columns +
                                                                              (first + skipped) * pitch;
      const Sum start = has_border_ ? border_total(strip.outside, splat(Real(across_.outside_of(x)))) : Sum{};
      const auto add_taps = [&](Sum& sum, int64_t from, int64_t to, int64_t at) PYACL_INLINED {
        for (int64_t k = from; k < to; ++k)
          if (weights[k] > 0) sum.add(splat(weights[k]), Sum::at(taps + k * pitch + at, room));
      };
      if (across_.count[x] <= kColumnGroup) {
        for (int64_t at = 0; at < pitch; at += lanes) {
          Sum sum = start;
          add_taps(sum, 0, count, at);
          sum.put_mean(means + at, means + room + at);
        }
        continue;
      }
      for (int64_t at = 0; at < pitch; at += lanes) {
        Sum& sum = waiting[at / lanes];
        if (starts) sum = start;
        for (int64_t k = 0; k < count; k += kColumnGroup) {
          Sum group{};
          add_taps(group, k, std::min(k + kColumnGroup, count), at);
          sum.add(splat(Real(1)), group);
        }
        if (ends) sum.put_mean(means + at, means + room + at);
      }
    }
  }

  const ScalePlan& plan_;
  const AxisTaps& across_;
  Way way_;
  int64_t strip_rows_, slabs_, slab_, pixels_, room_;
  bool has_border_;
  std::vector<Real> weights_, outside_;
  std::vector<double> deep_weights_, down_weights_;
  std::vector<Tile> tiles_;
  RealLines<Real> lines_;
  RowJoiner<Real> join_rows_;
  std::optional<ColumnShuffler<Real>> shuffler_;
};

template <class Real>
KernelPtr configure_in(const ScalePlan& plan) {
  AxisWeights weights{plan.axes[kDepth].weights, plan.axes[kHeight].weights, plan.axes[kWidth].weights};
  if (rounding_hides_errors(plan, sizeof(Real)))
    return std::make_unique<NodataScale<Real, false>>(plan, std::move(weights));
  return std::make_unique<NodataScale<Real, true>>(plan, std::move(weights));
}

KernelPtr configure_in_place(const ScalePlan& plan) {
  // Exact sums give bytes the bits that float64 does. Wider integers must get theirs in every part too.
  const int size = size_of(plan.input.dtype);
  if (!is_float(plan.input.dtype) && size <= 2 && !has_valid_border(plan) &&
      (plan.output.dtype == DType::f32 || size_of(plan.output.dtype) == 1)) {
    if (std::optional<AxisWeights> whole = whole_weights(plan, (1 << 23) >> 8 * size))
      return std::make_unique<NodataScale<float, false>>(plan, std::move(*whole));
  }
  const int64_t rows = int64_t{plan.axes[kDepth].width} * plan.axes[kHeight].width;
  const bool is_short = std::max<int64_t>(rows, plan.axes[kWidth].width) <= kMostTapsInFloat;
  return plan.working_dtype == DType::f32 && is_short ? configure_in<float>(plan)
                                                      : configure_in<double>(plan);
}

}  // namespace

}  // namespace pyacl::cpu::PYACL_TARGET::nodata

namespace pyacl::cpu::PYACL_TARGET {

KernelPtr nodata_scale(const ScalePlan& plan) {
  return plan.nodata ? nodata::configure_in_place(plan) : nullptr;
}

}  // namespace pyacl::cpu::PYACL_TARGET
