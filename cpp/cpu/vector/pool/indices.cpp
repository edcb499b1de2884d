// Max and min with their positions: the taps in row-major order, each replacing only a worse one.
#include "cpu/geometry/pool/row_taps.h"
#include "cpu/vector/pool/whole_windows.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

using pool::ColumnTaps;
constexpr int64_t kMostRows = 256;

// Elements widen to lanes of at least 32 bits, to go with their positions. An integer T is unsigned,
// and stands for its signed twin too.
template <class T>
class IndicesKernel : public Kernel {
  using Index = SignedOfSize<std::max<int>(sizeof(T), 4)>;
  using Key =
      std::conditional_t<std::is_integral_v<T>, Index, std::conditional_t<sizeof(T) == 8, double, float>>;
  static constexpr int lanes = kLanes<Key>;

 public:
  explicit IndicesKernel(const PoolPlan& plan) : plan_(plan), columns_(plan, lanes, true) {
    using Bits = std::make_unsigned_t<Index>;
    constexpr Bits sign = Bits{1} << (8 * (std::is_integral_v<T> ? sizeof(T) : sizeof(Key)) - 1);
    Bits flip = !plan.least_wins ? 0 : std::is_integral_v<T> ? ~Bits{0} : sign;
    if (std::is_integral_v<T> && is_signed_integer(plan.input.dtype) != (sizeof(T) >= 4)) flip ^= sign;
    flip_ = Index(flip);
    units = plan.output.rows();
    unit_nanoseconds = double(plan.output.row_length()) / lanes * (1.5 * double(plan.window_taps()) + 3) + 15;
  }

  int64_t table_bytes() const override { return columns_.bytes(); }

  void run(const Buffers& buffers, Range range) const override {
    const auto& [depth, height, width] = plan_.axes;
    RowCursor at(plan_.output, range.begin);
    for (int64_t left = range.size(); left > 0; --left, at.advance(plan_.output)) {
      const Window d = depth.inside(at.depth), h = height.inside(at.height);
      Row rows[kMostRows], *end = rows;
      for (int64_t i = 0; i < d.count * depth.dilation; i += depth.dilation) {
        for (int64_t j = 0; j < h.count * height.dilation; j += height.dilation) {
          *end++ = {buffers.input.row<T>(at.outer, d.start + i, h.start + j),
                    Index(i * plan_.index_steps[kDepth] + j * plan_.index_steps[kHeight])};
        }
      }
      const int64_t origin =
          plan_.index_origin + d.start * plan_.index_steps[kDepth] + h.start * plan_.index_steps[kHeight];
      const Results results{at.in<T>(buffers.output), at.in<int64_t>(buffers.indices), origin};
      for (const ColumnTaps::Group& group : columns_.groups()) {
        group.length > 2 * lanes ? run_group<4>(rows, end, group, results)
                                 : run_group<1>(rows, end, group, results);
      }
    }
  }

 private:
  struct Row {
    const T* items;
    Index index;  // from the window's first row
  };

  struct Results {
    T* values;
    int64_t* indices;
    int64_t origin;  // the index of the window's first row
  };

  static PYACL_INLINE Vec<Key> widen(const T* items) {
    if constexpr (is_half_v<T>) {
      return load_float(items);
    } else if constexpr (sizeof(T) < 4) {
      return load_wide<Key>(items);
    } else {
      return load_as<Vec<Key>>(items);
    }
  }

  static PYACL_INLINE void store_results(T* values, int64_t* indices, Vec<Key> best, Vec<Index> index,
                                         int64_t origin) {
    if constexpr (is_half_v<T>) {
      store_float(values, best);
    } else if constexpr (sizeof(T) < 4) {
      store_narrow(values, best);
    } else {
      store(values, best);
    }
    const auto* narrow = reinterpret_cast<const Index*>(&index);
    PYACL_UNROLL
    for (int i = 0; i < lanes; i += kLanes<int64_t>)
      store(indices + i, load_wide<int64_t>(narrow + i) + origin);
  }

  // `Count` vectors at a time; the last ones overlap.
  template <int Count>
  PYACL_INLINE void run_group(const Row* rows, const Row* end, const ColumnTaps::Group group,
                              const Results results) const {
    using Limits = std::numeric_limits<Key>;
    const int64_t taps = columns_.count(), length = plan_.output.row_length();
    const Vec<Index> flip = splat(flip_);
    const auto column = [&](int64_t tap) PYACL_INLINED {
      return convert<Index>(load_as<Vec<int32_t, lanes>>(group.columns + tap * lanes));
    };
    for (int64_t next = 0; next < group.length; next += Count * lanes) {
      int64_t shifts[Count];
      Vec<Key> best[Count];
      Vec<Index> index[Count];
      PYACL_UNROLL
      for (int j = 0; j < Count; ++j) {
        shifts[j] = std::min(next + j * lanes, group.length - lanes);
        best[j] = splat<Key>(Limits::has_infinity ? -Limits::infinity() : Limits::lowest());
        index[j] = column(0);
      }
      for (const Row* row = rows; row != end; ++row) {
        for (int64_t tap = 0; tap < taps; ++tap) {
          const Vec<Index> here = column(tap) + row->index;
          // With stride 2, two taps' prefetches together cover what they read.
          const int64_t first =
              group.taps[tap].offset + next * group.step + tap % 2 * (group.step - 1) * Count * lanes;
          prefetch_span<Count * lanes * sizeof(T)>(row->items, first * int64_t{sizeof(T)} + 2048);
          PYACL_UNROLL
          for (int j = 0; j < Count; ++j) {
            const auto items = load_tap<Count == 1>(row->items + shifts[j] * group.step, group.taps[tap],
                                                    group.offsets + tap * lanes, widen);
            const Vec<Key> key = as<Key>(as<Index>(items) ^ flip);
            // A NaN beats every number, and nothing beats a NaN.
            const auto wins = ~(key <= best[j]) & (best[j] == best[j]);
            best[j] = wins ? key : best[j];
            index[j] = wins ? here : index[j];
          }
        }
      }
      PYACL_UNROLL
      for (int j = 0; j < Count; ++j) {
        T few_values[lanes];
        int64_t few_indices[lanes];
        const bool is_short = Count == 1 && length < lanes;
        const int64_t output = group.output + shifts[j];
        store_results(is_short ? few_values : results.values + output,
                      is_short ? few_indices : results.indices + output, as<Key>(as<Index>(best[j]) ^ flip),
                      index[j], results.origin + shifts[j] * group.column_step);
        if (!is_short) continue;
        copy_few<sizeof few_values / 2>(results.values, few_values, length * sizeof(T));
        copy_few<sizeof few_indices / 2>(results.indices, few_indices, length * sizeof(int64_t));
      }
    }
  }

  const PoolPlan& plan_;
  ColumnTaps columns_;
  Index flip_;
};

}  // namespace

bool indices_fits(const PoolPlan& plan) {
  if (!plan.with_indices() || plan.requant.changes_values() || pool::most_rows(plan) > kMostRows)
    return false;
  const PerAxis<int64_t>& steps = plan.index_steps;
  if (steps[kWidth] != 1 || steps[kDepth] < steps[kHeight]) return false;
  const WindowAxis& width = plan.axes[kWidth];
  double reach = double(width.size);
  for (int axis : {kDepth, kHeight})
    reach += double(plan.axes[axis].span() - 1) * double(plan.index_steps[axis]);
  return reach <= kMaxExtent && width.kernel <= 4 * width.size + 64 &&
         ColumnTaps::fits(plan, kVectorBytes / std::max(size_of(plan.input.dtype), 4));
}

std::unique_ptr<Kernel> indices_kernel(const PoolPlan& plan) {
  return with_type(plan.input.dtype, [&](auto tag) -> std::unique_ptr<Kernel> {
    using T = typename decltype(tag)::type;
    using Unsigned = std::make_unsigned_t<SignedOfSize<sizeof(T)>>;
    return std::make_unique<IndicesKernel<std::conditional_t<std::is_integral_v<T>, Unsigned, T>>>(plan);
  });
}

}  // namespace pyacl::cpu::PYACL_TARGET
