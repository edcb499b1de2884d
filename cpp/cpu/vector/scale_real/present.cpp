// A unit is a tile of a strip of output rows, as many as a vector has lanes. Rows of the input are joined
// first. Then the strip is transposed, so that the taps along a row are whole vectors too. Where pixels
// fill vectors as they are, or rows are too few to, a strip is one row and pixels are padded to whole
// vectors.
#include "cpu/vector/scale_real/present.h"

#include "cpu/simd/simd.h"
#include "cpu/vector/cast.h"

namespace pyacl::cpu::PYACL_TARGET::real {
namespace {

constexpr int64_t kTileElements = 512, kMostChannels = 32, kLeastPixels = 64;
// Taps are summed in groups, which keeps the chains of roundings short.
constexpr int64_t kRowGroup = 8, kColumnGroup = 32, kMostTapsInFloat = 256;

// Of the taps that are present. Their range keeps a mean flat and finite, where rounding to the result
// would not.
template <class Real, bool Bounded>
struct Weighed {
  using V = Vec<Real>;
  static constexpr int kParts = Bounded ? 4 : 2;
  enum { kSum, kWeight, kLeast, kGreatest };
  V parts[kParts];

  static PYACL_INLINE Weighed none() {
    Weighed result{};
    if constexpr (Bounded)
      result.parts[kLeast] = splat(Real(INFINITY)), result.parts[kGreatest] = splat(Real(-INFINITY));
    return result;
  }

  // A NaN changes no range.
  PYACL_INLINE void widen(V least, V greatest) {
    if constexpr (Bounded) {
      parts[kLeast] = least < parts[kLeast] ? least : parts[kLeast];
      parts[kGreatest] = greatest > parts[kGreatest] ? greatest : parts[kGreatest];
    }
  }

  template <class Mask>
  PYACL_INLINE void add_element(V weight, V value, Mask is_missing) {
    parts[kSum] = fma(weight, V(Mask(value) & ~is_missing), parts[kSum]);
    parts[kWeight] += V(Mask(weight) & ~is_missing);
    widen(V(Mask(value) | is_missing), V(Mask(value) | is_missing));
  }

  PYACL_INLINE void add(V weight, const Weighed& other) {
    parts[kSum] = fma(weight, other.parts[kSum], parts[kSum]);
    parts[kWeight] = fma(weight, other.parts[kWeight], parts[kWeight]);
    if constexpr (Bounded) widen(other.parts[kLeast], other.parts[kGreatest]);
  }

  PYACL_INLINE V mean_or(V marker) const {
    V mean = parts[kSum] / parts[kWeight];
    if constexpr (Bounded) {
      mean = parts[kLeast] > mean ? parts[kLeast] : mean;
      mean = parts[kGreatest] < mean ? parts[kGreatest] : mean;
    }
    return parts[kWeight] == 0 ? marker : mean;
  }
};

template <class Real, bool Bounded>
class PresentScale : public Kernel {
  using Total = Weighed<Real, Bounded>;
  using V = Vec<Real>;
  static constexpr int lanes = kLanes<Real>;
  static constexpr DType kReal = sizeof(Real) == 4 ? DType::f32 : DType::f64;

 public:
  explicit PresentScale(const ScalePlan& plan)
      : plan_(plan),
        across_(plan.axes[kWidth]),
        weights_(across_.weights.begin(), across_.weights.end()),
        turns_(plan.input.inner < std::min<int64_t>(3 * plan.output.rows(), lanes)),
        strip_rows_(turns_ ? lanes : 1),
        slab_(std::min(turns_ ? plan.input.inner : round_up(plan.input.inner, lanes), kMostChannels)),
        slabs_(ceil_div(plan.input.inner, slab_)),
        pixels_(std::max(kLeastPixels, kTileElements / slab_ / kColumnGroup * kColumnGroup)),
        room_(round_up(pixels_ * slab_, 64)),
        marks_by_bits_(!is_float(plan.input.dtype) && size_of(plan.input.dtype) == 8) {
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
    units = ceil_div(plan.output.rows(), strip_rows_) * slabs_ * int64_t(tiles_.size());
    unit_nanoseconds = double(plan.input.elements() + plan.output.elements()) / 2 / double(units);
  }

  int64_t table_bytes() const override {
    return int64_t(weights_.size() * sizeof(Real) + tiles_.size() * sizeof(Tile));
  }

  void run(const Buffers& buffers, Range range) const override {
    const int64_t total_bytes = room_ * sizeof(Total), per_strip = slabs_ * int64_t(tiles_.size());
    std::byte* const memory = scratch(2 * total_bytes + (kRowGroup + lanes + 2) * room_ * 8);
    Total *const columns = reinterpret_cast<Total*>(memory), *const totals = columns + room_;
    std::byte* const lines = memory + 2 * total_bytes;
    Strip strip;
    for (int64_t unit = range.begin; unit < range.end; ++unit) {
      if (unit == range.begin || unit % per_strip == 0) locate(buffers, unit / per_strip, strip);
      const Tile& tile = tiles_[unit % per_strip / slabs_];
      const int64_t first = unit % slabs_ * slab_;
      const Range channels{first, std::min(first + slab_, plan_.input.inner)};
      const int64_t pitch = turns_ ? channels.size() : round_up(channels.size(), lanes);
      // Only a tile of one output has more sources than fit.
      for (int64_t begin = tile.sources.begin; begin < tile.sources.end; begin += pixels_) {
        const Patch patch{{begin, std::min(begin + pixels_, tile.sources.end)}, channels, pitch};
        const bool by_nan = marks_by_bits_ || plan_.nodata->is_nan();
        for (int lane = 0; lane < strip_rows_; ++lane)
          (this->*(by_nan ? &PresentScale::join_rows<true> : &PresentScale::join_rows<false>))(
              strip.taps[lane], patch, lines, columns + lane);
        if (turns_) turn(columns, patch.length());
        join_columns(columns, patch, tile, strip.outside, totals);
      }
      finish(totals, {tile.outputs, channels, pitch}, strip, lines);
    }
  }

 private:
  struct Tile {
    Range outputs, sources;  // where taps wrap, sources run on past the end of the row
  };

  // Some channels of some pixels of a row.
  struct Patch {
    Range pixels, channels;
    int64_t pitch;  // from one pixel to the next, in scratch
    int64_t length() const { return pixels.size() * pitch; }
  };

  struct RowTap {
    const std::byte* row;
    Real weight;
  };

  struct Strip {
    std::vector<RowTap> taps[lanes];
    std::byte* results[lanes];
    int rows;
    V outside;
  };

  void locate(const Buffers& buffers, int64_t index, Strip& strip) const {
    const AxisTaps &deep = plan_.axes[kDepth], &down = plan_.axes[kHeight];
    strip.rows = int(std::min<int64_t>(strip_rows_, plan_.output.rows() - index * strip_rows_));
    strip.outside = V{};
    for (auto& taps : strip.taps) taps.clear();
    RowCursor row(plan_.output, index * strip_rows_);
    for (int lane = 0; lane < strip.rows; ++lane, row.advance(plan_.output)) {
      strip.results[lane] = row.in<std::byte>(buffers.output);
      strip.outside[lane] = Real(either(deep.outside_of(row.depth), down.outside_of(row.height)));
      deep.for_each_tap(row.depth, [&](int64_t depth, double share) {
        down.for_each_tap(row.height, [&](int64_t height, double weight) {
          strip.taps[lane].push_back(
              {buffers.input.row<std::byte>(row.outer, depth, height), Real(share * weight)});
        });
      });
    }
    if (!turns_) strip.outside = splat(Real(strip.outside[0]));
  }

  // Calls `body(in the row, in the patch, count)` for runs of adjacent elements.
  template <class Body>
  void for_each_run(const Patch& patch, int64_t width, const Body& body) const {
    const int64_t inner = plan_.input.inner, channels = patch.channels.size();
    for (int64_t pixel = patch.pixels.begin, count; pixel < patch.pixels.end; pixel += count) {
      const int64_t at = pixel < width ? pixel : pixel - width;
      count = channels < inner || patch.pitch != inner ? 1 : std::min(patch.pixels.end - pixel, width - at);
      body(at * inner + patch.channels.begin, (pixel - patch.pixels.begin) * patch.pitch, count * channels);
    }
  }

  // Whole vectors of the patch's elements: where they lie, or in `line`.
  const Real* fetch(const std::byte* row, const Patch& patch, Real* line, std::byte* spare) const {
    const DType dtype = plan_.input.dtype;
    const int64_t size = size_of(dtype), length = patch.length(),
                  begin = patch.pixels.begin * plan_.input.inner;
    std::byte* const gathered = dtype == kReal ? reinterpret_cast<std::byte*>(line) : spare;
    const std::byte* items = gathered;
    if (slabs_ == 1 && patch.pitch == plan_.input.inner &&
        begin + round_up(length, lanes) <= plan_.input.row_length()) {
      items = row + begin * size;
      if (dtype != kReal) prefetch_bytes(items + length * size, length * size);
    } else {
      for_each_run(patch, across_.size, [&](int64_t from, int64_t to, int64_t count) {
        std::memcpy(gathered + to * size, row + from * size, count * size);
      });
    }
    if (dtype == kReal) return reinterpret_cast<const Real*>(items);
    // Whole vectors convert soonest.
    cast(dtype, items, kReal, reinterpret_cast<std::byte*>(line),
         items == gathered ? round_up(length, 64) : length);
    if constexpr (sizeof(Real) == 8) {
      // Several 64-bit integers may have become the same double.
      const auto marker = splat(int64_t(plan_.nodata->input.bits));
      for (int64_t i = 0; marks_by_bits_ && i < length; i += lanes)
        store(line + i, as<int64_t>(load(line + i)) | (load_as<Vec<int64_t>>(items + 8 * i) == marker));
    }
    return line;
  }

  static void prefetch_bytes(const std::byte* first, int64_t bytes) {
    for (int64_t i = 0; i < bytes; i += 64) prefetch(first, i);
  }

  // The totals of each vector of the patch go a strip's rows apart.
  template <bool ByNan>
  void join_rows(const std::vector<RowTap>& taps, const Patch& patch, std::byte* lines,
                 Total* targets) const {
    const V marker = splat(Real(plan_.nodata->input.as_double(plan_.input.dtype)));
    const int64_t length = patch.length(), ahead = length * sizeof(Real), count = int64_t(taps.size());
    for (int64_t first = 0; first == 0 || first < count; first += kRowGroup) {
      const int64_t group = std::min(kRowGroup, count - first);
      const Real* rows[kRowGroup];
      V weights[kRowGroup];
      for (int64_t k = 0; k < group; ++k) {
        rows[k] = fetch(taps[first + k].row, patch, reinterpret_cast<Real*>(lines) + k * room_,
                        lines + kRowGroup * room_ * 8);
        weights[k] = splat(taps[first + k].weight);
      }
      Total* target = targets;
      for (int64_t x = 0, step = strip_rows_; x < length; x += lanes, target += step) {
        Total total = Total::none();
        for (int64_t k = 0; k < group; ++k) {
          prefetch(rows[k] + x, ahead);
          const V value = load(rows[k] + x);
          total.add_element(weights[k], value, ByNan ? value != value : value == marker);
        }
        if (first > 0) total.add(splat(Real(1)), *target);
        PYACL_UNROLL
        for (int part = 0; part < Total::kParts; ++part) target->parts[part] = total.parts[part];
      }
    }
  }

  static void turn(Total* totals, int64_t length) {
    for (int64_t x = 0; x < length; x += lanes) {
      for (int part = 0; part < Total::kParts; ++part) {
        V square[lanes];
        PYACL_UNROLL
        for (int i = 0; i < lanes; ++i) square[i] = totals[x + i].parts[part];
        transpose(square);
        PYACL_UNROLL
        for (int i = 0; i < lanes; ++i) totals[x + i].parts[part] = square[i];
      }
    }
  }

  void join_columns(const Total* columns, const Patch& patch, const Tile& tile, V rows_outside,
                    Total* totals) const {
    const int64_t channels = turns_ ? patch.pitch : patch.pitch / lanes;  // or vectors of them
    const bool starts = patch.pixels.begin == tile.sources.begin;
    const bool has_border = plan_.has_constant_border() && !plan_.nodata->marks(plan_.border_element);
    for (int64_t x = tile.outputs.begin; x < tile.outputs.end; ++x) {
      const int64_t first = across_.first[x] - patch.pixels.begin;
      const int64_t begin = std::max<int64_t>(first, 0),
                    end = std::min(first + across_.count[x], patch.pixels.size());
      const Real* const weights = &weights_[x * across_.width];
      for (int64_t channel = 0; channel < channels; ++channel, ++totals) {
        Total total = Total::none();
        if (__builtin_expect(!starts, false)) {
          total = *totals;
        } else if (has_border) {
          const V outside = either(rows_outside, splat(Real(across_.outside_of(x))));
          total.add_element(outside, splat(Real(plan_.border_value)), outside == 0);
        }
        const auto add_taps = [&](Total& sum, int64_t from, int64_t to) PYACL_INLINED {
          for (int64_t k = from; k < to; ++k)
            if (weights[k - first] > 0) sum.add(splat(weights[k - first]), columns[k * channels + channel]);
        };
        if (__builtin_expect(across_.count[x] <= kColumnGroup, true)) {
          add_taps(total, begin, end);
        } else {
          for (int64_t k = begin; k < end; k += kColumnGroup) {
            Total group = Total::none();
            add_taps(group, k, std::min(k + kColumnGroup, end));
            total.add(splat(Real(1)), group);
          }
        }
        PYACL_UNROLL
        for (int part = 0; part < Total::kParts; ++part) totals->parts[part] = total.parts[part];
      }
    }
  }

  void finish(const Total* totals, const Patch& patch, const Strip& strip, std::byte* lines) const {
    const DType dtype = plan_.output.dtype;
    const int64_t length = patch.length(), padded = round_up(length, 64), size = size_of(dtype);
    const bool marks_by_bits = marks_by_bits_ && size == 8;
    const V marker = splat(Real(marks_by_bits ? NAN : plan_.nodata->output.as_double(dtype)));
    Real* const means = reinterpret_cast<Real*>(lines);
    for (int64_t x = 0; !turns_ && x < length; x += lanes)
      store(means + x, totals[x / lanes].mean_or(marker));
    for (int64_t x = 0; turns_ && x < length; x += lanes) {
      V square[lanes];
      PYACL_UNROLL
      for (int i = 0; i < lanes; ++i) square[i] = totals[std::min(x + i, length - 1)].mean_or(marker);
      transpose(square);
      PYACL_UNROLL
      for (int i = 0; i < lanes; ++i) store(means + i * room_ + x, square[i]);
    }
    std::byte *const singles = lines + lanes * room_ * 8, *const items = singles + room_ * 8;
    for (int lane = 0; lane < strip.rows; ++lane) {
      const Real* const line = means + lane * room_;
      const auto* results = reinterpret_cast<const std::byte*>(line);
      if (plan_.rounds_by_way_of_float()) {
        cast(kReal, results, DType::f32, singles, padded), cast(DType::f32, singles, dtype, items, padded);
      } else if (dtype != kReal || marks_by_bits) {
        cast(kReal, results, dtype, items, padded);
      }
      for (int64_t i = 0; marks_by_bits && i < length; ++i)
        if (line[i] != line[i]) store(items + 8 * i, plan_.nodata->output.bits);
      if (dtype != kReal || marks_by_bits) results = items;
      for_each_run(patch, across_.outputs, [&](int64_t to, int64_t from, int64_t count) {
        std::memcpy(strip.results[lane] + to * size, results + from * size, count * size);
      });
    }
  }

  const ScalePlan& plan_;
  const AxisTaps& across_;
  std::vector<Real> weights_;
  std::vector<Tile> tiles_;
  bool turns_;
  int64_t strip_rows_, slab_, slabs_, pixels_, room_;
  bool marks_by_bits_;
};

template <class Real>
std::unique_ptr<Kernel> configure_in(const ScalePlan& plan) {
  if (is_float(plan.output.dtype) || size_of(plan.output.dtype) == 8)
    return std::make_unique<PresentScale<Real, true>>(plan);
  return std::make_unique<PresentScale<Real, false>>(plan);
}

}  // namespace

std::unique_ptr<Kernel> configure_present(const ScalePlan& plan) {
  const int64_t rows = int64_t{plan.axes[kDepth].width} * plan.axes[kHeight].width;
  const bool is_short = std::max<int64_t>(rows, plan.axes[kWidth].width) <= kMostTapsInFloat;
  return plan.working_dtype == DType::f32 && is_short ? configure_in<float>(plan)
                                                      : configure_in<double>(plan);
}

}  // namespace pyacl::cpu::PYACL_TARGET::real
