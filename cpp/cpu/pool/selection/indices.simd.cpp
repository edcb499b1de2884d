// Max and min with their positions, a vector of outputs at a time. Taps come in the order of their indices,
// and each replaces only a worse one. Windows of many rows first fold those into the winner of each column.
#include "cpu/kernels.h"
#include "cpu/pool/reductions/requantize.h"
#include "cpu/pool/row_taps.h"
#include "cpu/pool/selection/index_keys.h"
#include "cpu/pool/selection/load_tap.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

using pool::ColumnTaps;

// By the steps for a vector of outputs. A tap of folded rows costs two.
bool folds_rows(const PoolPlan& plan, int lanes) {
  constexpr int64_t kLongestRow = 1 << 16;
  const WindowAxis& width = plan.axes[kWidth];
  const int64_t rows = pool::most_rows(plan), length = plan.input.row_length();
  const int64_t columns = ceil_div(width.size, width.outputs);
  return length >= lanes && length <= kLongestRow &&
         (rows + 2) * columns + 4 * width.kernel < 2 * (rows - 1) * width.kernel;
}

// A unit is an output row.
template <class T>
class IndicesKernel : public Kernel {
  using Keys = IndexKeys<T>;
  using Index = typename Keys::Index;
  using Key = typename Keys::Key;
  static constexpr int lanes = Keys::kCount;

 public:
  explicit IndicesKernel(const PoolPlan& plan)
      : plan_(plan),
        folds_(folds_rows(plan, lanes)),
        columns_(plan, lanes, folds_ ? sizeof(Key) : sizeof(T), true) {
    units = plan.output.rows();
    unit_nanoseconds = double(plan.output.row_length()) / lanes * (1.5 * double(plan.window_taps()) + 3) + 15;
  }

  int64_t table_bytes() const override { return columns_.bytes(); }

  void run(const Buffers& buffers, Range range) const override {
    const PerAxis<int64_t>& steps = plan_.index_steps;
    const Keys keys(plan_);
    const int64_t folded_bytes = folds_ ? round_up(plan_.input.row_length() * sizeof(Key), 64) : 0;
    std::byte* const memory = scratch(2 * folded_bytes + pool::most_rows(plan_) * sizeof(Row));
    const Folded folded{reinterpret_cast<Key*>(memory), reinterpret_cast<Index*>(memory + folded_bytes)};
    Row* const rows = reinterpret_cast<Row*>(memory + 2 * folded_bytes);
    const int64_t depth_step = plan_.axes[kDepth].dilation, height_step = plan_.axes[kHeight].dilation;
    const bool depth_leads = steps[kDepth] >= steps[kHeight], requantizes = plan_.requant.changes_values();
    RowCursor at(plan_.output, range.begin);
    int64_t depths = 0, heights = 0;  // of `rows`
    for (int64_t left = range.size(); left > 0; --left, at.advance(plan_.output)) {
      const Window d = plan_.axes[kDepth].inside(at.depth), h = plan_.axes[kHeight].inside(at.height);
      for (int64_t i = 0; (d.count != depths || h.count != heights) && i < d.count; ++i) {
        for (int64_t j = 0; j < h.count; ++j) {
          rows[depth_leads ? i * h.count + j : j * d.count + i] = {
              i * depth_step * buffers.input.depth_stride + j * height_step * buffers.input.row_stride,
              Index(i * depth_step * steps[kDepth] + j * height_step * steps[kHeight])};
        }
      }
      depths = d.count;
      heights = h.count;
      const int64_t between_columns =
          (steps[kDepth] < steps[kWidth] ? d.count : 1) * (steps[kHeight] < steps[kWidth] ? h.count : 1);
      const Line line{buffers.input.row<std::byte>(at.outer, d.start, h.start),
                      rows,
                      rows + d.count * h.count,
                      between_columns,
                      at.in<T>(buffers.output),
                      at.in<std::byte>(buffers.indices),
                      plan_.index_origin + d.start * steps[kDepth] + h.start * steps[kHeight],
                      steps[kWidth],
                      plan_.output.row_length(),
                      plan_.index_dtype == DType::u8 ? 1 : 8};
      if (folds_) fold_rows(line, keys, folded);
      for (const ColumnTaps::Group& group : columns_.groups()) {
        if (folds_) {
          run_folded(line, group, keys, folded);
          continue;
        }
        const bool is_long = group.length * group.repeats > 2 * lanes && !group.is_scattered;
        is_long ? run_group<4>(line, group, keys) : run_group<1>(line, group, keys);
      }
      if (requantizes) requantize_picked(plan_, line.values, plan_.output.row_length());
    }
  }

 private:
  struct Row {
    int64_t offset;  // in bytes from the window's first row,
    Index index;     // and in indices
  };

  // An output row, and the input rows under it.
  struct Line {
    const std::byte* source;
    const Row *rows, *end;
    int64_t between_columns;  // so many rows' indices lie between those of two columns: 1 unless transposed
    T* values;
    std::byte* indices;
    int64_t origin;  // the index of the first row
    int64_t column_step, length, index_bytes;
  };

  // For each element of a row, the best of those under it, and the index of its row.
  struct Folded {
    Key* keys;
    Index* indices;
  };

  static PYACL_INLINE Vec<Index> column_of(const Line& line, const ColumnTaps::Group& group, int64_t tap) {
    return convert<Index>(load_as<Vec<int32_t, lanes>>(group.columns + tap * lanes) *
                          int32_t(line.column_step));
  }

  PYACL_INLINE void write(const Line& line, const Keys& keys, int64_t output, int64_t column, Vec<Key> best,
                          Vec<Index> index, bool may_be_short) const {
    const int64_t length = line.length, index_bytes = line.index_bytes;
    T few_values[lanes];
    std::byte few_indices[8 * lanes];
    const bool is_short = may_be_short && length < lanes;
    keys.store_values(is_short ? few_values : line.values + output, best);
    Keys::store_indices(is_short ? few_indices : line.indices + output * index_bytes, index_bytes, index,
                        line.origin + column * line.column_step);
    if (!is_short) return;
    copy_few<sizeof few_values / 2>(line.values, few_values, length * sizeof(T));
    copy_few<sizeof few_indices / 2>(line.indices, few_indices, length * index_bytes);
  }

  PYACL_NOINLINE void fold_rows(const Line line, const Keys keys, const Folded folded) const {
    const int64_t last = plan_.input.row_length() - lanes;
    for (int64_t next = 0; next < last + lanes; next += 3 * lanes) {
      const int64_t places[] = {std::min(next, last), std::min(next + lanes, last),
                                std::min(next + 2 * lanes, last)};
      Vec<Key> best[] = {splat(Keys::kLeast), splat(Keys::kLeast), splat(Keys::kLeast)};
      Vec<Index> index[3] = {};
      for (const Row* row = line.rows; row != line.end; ++row) {
        const T* const items = reinterpret_cast<const T*>(line.source + row->offset);
        PYACL_UNROLL
        for (int j = 0; j < 3; ++j) {
          const Vec<Key> key = keys.flipped(Keys::widen(items + places[j]));
          const auto wins = Keys::beats(key, best[j]);
          best[j] = wins ? key : best[j];
          index[j] = wins ? splat(row->index) : index[j];
        }
      }
      PYACL_UNROLL
      for (int j = 0; j < 3; ++j)
        store(folded.keys + places[j], best[j]), store(folded.indices + places[j], index[j]);
    }
  }

  PYACL_NOINLINE void run_folded(const Line line, const ColumnTaps::Group group, const Keys keys,
                                 const Folded folded) const {
    for (ColumnTaps::Cursor cursor(group, lanes); !cursor.is_done();) {
      const ColumnTaps::Shift shift = cursor.next();
      Vec<Key> best = splat(Keys::kLeast);
      Vec<Index> index = splat(std::numeric_limits<Index>::max());
      for (int64_t tap = 0; tap < columns_.count(); ++tap) {
        const int32_t* const offsets = group.offsets + tap * lanes;
        const auto key =
            load_tap(folded.keys + shift.input, group.taps[tap], offsets, group.steps, load<Key>);
        const auto here =
            load_tap(folded.indices + shift.input, group.taps[tap], offsets, group.steps, load<Index>) +
            column_of(line, group, tap);
        const auto wins = Keys::replaces(key, here, best, index);
        best = wins ? key : best;
        index = wins ? here : index;
      }
      write(line, keys, group.output + shift.output, shift.column, best, index, true);
    }
  }

  // `Count` vectors at a time.
  template <int Count>
  PYACL_INLINE void run_group(const Line line, const ColumnTaps::Group group, const Keys keys) const {
    const int64_t taps = columns_.count();
    for (ColumnTaps::Cursor cursor(group, lanes); !cursor.is_done();) {
      ColumnTaps::Shift shifts[Count];
      Vec<Key> best[Count];
      Vec<Index> index[Count];
      PYACL_UNROLL
      for (int j = 0; j < Count; ++j) {
        shifts[j] = cursor.next();
        best[j] = splat(Keys::kLeast);
        index[j] = column_of(line, group, 0);
      }
      for (const Row* first = line.rows; first != line.end; first += line.between_columns) {
        for (int64_t tap = 0; tap < taps; ++tap) {
          const ColumnTaps::Tap place = group.taps[tap];
          // With stride 2, two taps' prefetches together cover what they read.
          const int64_t ahead = (Count == 1 ? group.offsets[tap * lanes] : place.offset) + shifts[0].input +
                                tap % 2 * (place.kind != ColumnTaps::Kind::adjacent) * Count * lanes;
          const Vec<Index> column = column_of(line, group, tap);
          for (const Row* row = first; row != first + line.between_columns; ++row) {
            const Vec<Index> here = column + row->index;
            const T* const items = reinterpret_cast<const T*>(line.source + row->offset);
            prefetch_span<Count * lanes * sizeof(T)>(items,
                                                     ahead * int64_t{sizeof(T)} + tuning::kPrefetchFar);
            PYACL_UNROLL
            for (int j = 0; j < Count; ++j) {
              const Vec<Key> key = keys.flipped(load_tap<Count == 1>(
                  items + shifts[j].input, place, group.offsets + tap * lanes, group.steps, Keys::widen));
              const auto wins = Keys::beats(key, best[j]);
              best[j] = wins ? key : best[j];
              index[j] = wins ? here : index[j];
            }
          }
        }
      }
      PYACL_UNROLL
      for (int j = 0; j < Count; ++j)
        write(line, keys, group.output + shifts[j].output, shifts[j].column, best[j], index[j], Count == 1);
    }
  }

  const PoolPlan& plan_;
  bool folds_;
  ColumnTaps columns_;
};

}  // namespace

KernelPtr row_indices(const PoolPlan& plan) {
  const WindowAxis& width = plan.axes[kWidth];
  if (!takes_indices(plan) || has_long_windows(plan) || pool::most_rows(plan) > kMostListedTaps ||
      width.kernel > 4 * width.size + 64 || !ColumnTaps::fits(plan, index_lanes(plan)))
    return nullptr;
  return with_key_type(plan.input.dtype, [&](auto tag) {
    return std::make_unique<IndicesKernel<typename decltype(tag)::type>>(plan);
  });
}

}  // namespace pyacl::cpu::PYACL_TARGET
