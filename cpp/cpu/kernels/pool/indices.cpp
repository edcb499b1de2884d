// Max and min with their positions: the taps in row-major order, each replacing only a worse one.
#include "cpu/kernels/pool/whole_windows.h"
#include "cpu/pool/row_taps.h"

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
    Bits flip = plan.mode == PoolMode::max ? 0 : std::is_integral_v<T> ? ~Bits{0} : sign;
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
      run_row(rows, end, origin, at.in<T>(buffers.output), at.in<int64_t>(buffers.indices));
    }
  }

 private:
  struct Row {
    const T* items;
    Index index;  // from the window's first row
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

  PYACL_INLINE void run_row(const Row* rows, const Row* end, int64_t origin, T* values,
                            int64_t* indices) const {
    const int64_t count = columns_.count(), length = plan_.output.row_length();
    const Vec<Index> flip = splat(flip_);
    columns_.for_each_vector([&](int64_t output, int64_t group, int64_t shift) PYACL_INLINED {
      const ColumnTaps::Tap* taps = columns_.taps(group);
      const int32_t *columns = columns_.columns(group), *offsets = columns_.offsets(group);
      using Limits = std::numeric_limits<Key>;
      Vec<Key> best = splat<Key>(Limits::has_infinity ? -Limits::infinity() : Limits::lowest());
      const auto column = [&](int64_t tap) PYACL_INLINED {
        return convert<Index>(load_as<Vec<int32_t, lanes>>(columns + tap * lanes));
      };
      Vec<Index> index = column(0);
      for (const Row* row = rows; row != end; ++row) {
        const T* items = row->items + shift;
        prefetch(items + taps[0].offset, 2048);
        for (int64_t tap = 0; tap < count; ++tap) {
          const Vec<Key> key =
              as<Key>(as<Index>(load_tap(items, taps[tap], offsets + tap * lanes, widen)) ^ flip);
          // A NaN beats every number, and nothing beats a NaN.
          const auto wins = ~(key <= best) & (best == best);
          best = wins ? key : best;
          index = wins ? column(tap) + row->index : index;
        }
      }
      best = as<Key>(as<Index>(best) ^ flip);
      if (length >= lanes) return store_results(values + output, indices + output, best, index, origin);
      T few_values[lanes];
      int64_t few_indices[lanes];
      store_results(few_values, few_indices, best, index, origin);
      copy_few<sizeof few_values / 2>(values, few_values, length * sizeof(T));
      copy_few<sizeof few_indices / 2>(indices, few_indices, length * sizeof(int64_t));
    });
  }

  const PoolPlan& plan_;
  ColumnTaps columns_;
  Index flip_;
};

}  // namespace

bool indices_fits(const PoolPlan& plan) {
  if (!plan.with_indices || plan.requant.changes_values() || pool::most_rows(plan) > kMostRows) return false;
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
