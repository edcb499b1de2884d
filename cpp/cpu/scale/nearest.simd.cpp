// Nearest-neighbour scale. A unit is a row of the output.
#include <numeric>

#include "cpu/common/shuffle_table.h"
#include "cpu/kernels.h"
#include "plan/scale.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

int64_t pixel_bytes(const ScalePlan& plan) { return plan.input.inner * size_of(plan.input.dtype); }

// The low halves of two vectors of int64:  a0 . a1 ., b0 . b1 .  ->  a0 b0 a1 b1
constexpr int low_halves(int lane, int lanes) { return lane / 2 * 2 + lane % 2 * lanes; }

// Requant::store before it saturates, for kLanes<float> elements.
template <class T>
PYACL_INLINE Vec<int32_t> requantized(const T* elements, const Requant& requant) {
  const auto mapped = [&](auto centred) PYACL_INLINED {
    using Real = Lane<decltype(centred)>;
    const auto level = fma(centred, splat(Real(requant.ratio)), splat(Real(requant.output_zero)));
    return min(max(level, splat(Real(-0x10000))), splat(Real(0x10000)));
  };
  const Vec<int32_t> centred = load_wide<int32_t>(elements) - requant.input_zero;
  if constexpr (sizeof(T) == 1) {
    return round_to_int(mapped(convert<float>(centred)));
  } else {
    // The last bits of 1.5 * 2^52 count in ones, so a whole number goes in and out of a double through them.
    constexpr double kOnes = 0x1.8p52;
    constexpr int32_t kLift = 1 << 30;  // makes the numbers positive
    const auto through_double = [&](Vec<uint64_t> lifted) PYACL_INLINED {
      return as<int32_t>(mapped(as<double>(lifted | as<uint64_t>(splat(kOnes))) - (kOnes + kLift)) + kOnes);
    };
    const Vec<uint64_t> pairs = as<uint64_t>(centred + kLift);
    return shuffle<low_halves>(through_double(pairs & 0xffffffff), through_double(pairs >> 32));
  }
}

template <class T>
PYACL_INLINE Vec<T> requantized_vector(const T* elements, const Requant& requant) {
  const auto part = [&](int i) PYACL_INLINED { return requantized(elements + i * kLanes<float>, requant); };
  if constexpr (sizeof(T) == 1) {
    return narrow<T>(narrow<int16_t>(part(0), part(1)), narrow<int16_t>(part(2), part(3)));
  } else {
    return narrow<T>(part(0), part(1));
  }
}

// Requantizes a row in place.
template <class T>
void requantize(std::byte* row, int64_t bytes, Requant requant) {
  T* elements = reinterpret_cast<T*>(row);
  const int64_t last = bytes / int{sizeof(T)} - kLanes<T>;
  if (last < 0) {
    T few[kLanes<T>];
    store(few, load_partial<Vec<T>>(row, bytes));
    return store_partial(row, requantized_vector(few, requant), bytes);
  }
  const Vec<T> end = requantized_vector(elements + last, requant);  // first, as it overlaps the others
  for (int64_t at = 0; at < last; at += kLanes<T>)
    store(elements + at, requantized_vector(elements + at, requant));
  store(elements + last, end);
}

// Finds the rows. `Picker` has pick(batch), and kRowMultiple: the multiple of rows that it needs.
template <class Picker>
class NearestScale : public Kernel {
 public:
  explicit NearestScale(const ScalePlan& plan) : plan_(plan), picker_(plan) {
    units = plan.output.rows();
    unit_nanoseconds = 3 + 0.02 * double(plan.output.row_bytes() +
                                         std::min(plan.input.row_bytes(), 64 * plan.output.size[kWidth]));
    if (!plan.requant.changes_values()) return;
    unit_nanoseconds += 0.2 * double(plan.output.row_bytes());
    with_type(plan.input.dtype, [&](auto tag) {
      using T = typename decltype(tag)::type;
      if constexpr (std::is_integral_v<T> && sizeof(T) <= 2) requantize_ = requantize<T>;
    });
  }

  void run(const Buffers& buffers, Range rows) const override {
    const auto slice = [&](int64_t outer, int64_t depth) PYACL_INLINED {
      return [first = buffers.input.row<std::byte>(outer, plan_.axes[kDepth].first[depth], 0),
              stride = buffers.input.row_stride, heights = plan_.axes[kHeight].first.data()](int64_t row)
                 PYACL_INLINED { return first + heights[row] * stride; };
    };
    for_row_batches(plan_.output, rows, buffers.output, Picker::kRowMultiple, slice,
                    [&](RowBatch& batch) PYACL_INLINED {
                      picker_.pick(batch);
                      if (requantize_) requantize_rows(batch);
                    });
  }

  int64_t table_bytes() const override { return picker_.table_bytes(); }

 private:
  // Rows that follow each other in memory go together, and those that pad the batch are left out.
  void requantize_rows(const RowBatch& batch) const {
    const int64_t bytes = plan_.output.row_bytes();
    for (int first = 0, end; first < batch.count; first = end) {
      for (end = first + 1; end < batch.count && batch.targets[end] == batch.targets[end - 1] + bytes;) ++end;
      if (first == 0 || batch.targets[first] != batch.targets[first - 1])
        requantize_(batch.targets[first], (end - first) * bytes, plan_.requant);
    }
  }

  const ScalePlan& plan_;
  Picker picker_;
  void (*requantize_)(std::byte*, int64_t, Requant) = nullptr;
};

// For rows that are only cropped.
class RowCopier {
 public:
  static constexpr int kRowMultiple = 1;

  explicit RowCopier(const ScalePlan& plan)
      : offset_(plan.axes[kWidth].first[0] * pixel_bytes(plan)), bytes_(plan.output.row_bytes()) {}

  static bool accepts(const ScalePlan& plan) {
    const std::vector<int32_t>& columns = plan.axes[kWidth].first;
    const auto jumps = [](int32_t a, int32_t b) { return b - a != 1; };
    return plan.output.row_bytes() >= tuning::kNearestRowBytesFrom &&
           std::adjacent_find(columns.begin(), columns.end(), jumps) == columns.end();
  }

  void pick(const RowBatch& rows) const {
    for (int i = 0; i < rows.count; ++i) std::memcpy(rows.targets[i], rows.sources[i] + offset_, bytes_);
  }

  int64_t table_bytes() const { return 0; }

 private:
  int64_t offset_, bytes_;
};

class PixelCopier {
 public:
  static constexpr int kRowMultiple = 1;

  explicit PixelCopier(const ScalePlan& plan)
      : columns_(plan.axes[kWidth].first), bytes_(pixel_bytes(plan)) {}

  static bool accepts(const ScalePlan&) { return true; }

  void pick(const RowBatch& rows) const {
    const int64_t bytes = bytes_;
    for (int i = 0; i < rows.count; ++i) {
      const std::byte* const row = rows.sources[i];
      std::byte* target = rows.targets[i];
      for (const int64_t column : columns_) {
        copy(target, row + column * bytes, bytes);
        target += bytes;
      }
    }
  }

  int64_t table_bytes() const { return 0; }

 private:
  static PYACL_INLINE void copy(std::byte* target, const std::byte* source, int64_t bytes) {
    constexpr int kBlock = 2 * kVectorBytes;
    if (bytes < kBlock) return copy_few(target, source, bytes);
    const auto copy_block = [&](int64_t at) PYACL_INLINED {
      auto first = load_as<Vec<uint8_t>>(source + at),
           second = load_as<Vec<uint8_t>>(source + at + kVectorBytes);
      keep_as_vectors(first, second);
      store(target + at, first);
      store(target + at + kVectorBytes, second);
    };
    for (int64_t at = 0; at < bytes - kBlock; at += kBlock) copy_block(at);
    copy_block(bytes - kBlock);
  }

  const std::vector<int32_t>& columns_;
  int64_t bytes_;
};

class PixelShuffler {
 public:
  static constexpr int kRowMultiple = kShuffledRows;

  explicit PixelShuffler(const ScalePlan& plan)
      : source_bytes_(plan.input.row_bytes()),
        bytes_(plan.output.row_bytes()),
        table_({{{0, plan.output.size[kWidth]}, std::max<int64_t>(source_bytes_, kGroupBytes)}},
               reads(plan)) {}

  // A longer table would cost more than it saves.
  static bool accepts(const ScalePlan& plan) {
    return pixel_bytes(plan) < tuning::kShuffledPixelBytesUnder &&
           plan.output.row_bytes() <= tuning::kShuffledRowBytesUpTo && plan.input.row_bytes() < kMaxExtent;
  }

  void pick(RowBatch& rows) const {
    Bytes16 short_rows[RowBatch::kCapacity];
    for (int i = 0; source_bytes_ < kGroupBytes && i < rows.count; ++i) {
      copy_few<kGroupBytes / 2>(&short_rows[i], rows.sources[i], source_bytes_);
      rows.sources[i] = reinterpret_cast<const std::byte*>(&short_rows[i]);
    }
    const auto zero = [](int64_t) PYACL_INLINED { return Vec<uint8_t>{}; };
    const auto join = [](Vec<uint8_t> so_far, Vec<uint8_t> picked, int64_t)
                          PYACL_INLINED { return so_far | picked; };
    int paired = 0;
    while (paired < rows.count && rows.sources[paired] == rows.sources[paired + 1]) paired += 2;
    const bool twice = paired == rows.count;
    const auto apply = [&](auto loads) PYACL_INLINED {
      twice ? table_.apply<loads, 1, 2>(0, bytes_, rows, zero, join)
            : table_.apply<loads, 1>(0, bytes_, rows, zero, join);
    };
    if (table_.loads() == 1) return apply(std::integral_constant<int, 1>{});
    if (table_.loads() == 2) return apply(std::integral_constant<int, 2>{});
    if (table_.loads() == 3) return apply(std::integral_constant<int, 3>{});
    apply(std::integral_constant<int, 0>{});
  }

  int64_t table_bytes() const { return table_.table_bytes(); }

 private:
  static ShuffleTable::Reads reads(const ScalePlan& plan) {
    const int pixel = int(pixel_bytes(plan)), lane = std::gcd(pixel, kGroupBytes);
    return {lane, lane, pixel / lane, nullptr, plan.axes[kWidth].first.data()};
  }

  int64_t source_bytes_, bytes_;
  ShuffleTable table_;
};

// For many small slices. Where its rows follow each other, a slice is shuffled as one row. A unit is a slice.
class SliceShuffler : public Kernel {
 public:
  explicit SliceShuffler(const ScalePlan& plan)
      : plan_(plan), joined_(with_rows_joined(plan)), by_rows_(plan), by_slices_(joined_) {
    units = by_slices_.units;
    rows_per_unit = plan.output.size[kHeight];
    unit_nanoseconds = by_slices_.unit_nanoseconds;
  }

  // The table should stay in the cache, and be shared by enough slices to pay for its making.
  static bool accepts(const ScalePlan& plan) {
    const Tensor &input = plan.input, &output = plan.output;
    return plan.arithmetic == Arithmetic::nearest && PixelShuffler::accepts(plan) &&
           output.size[kHeight] > 1 && output.row_bytes() < 2 * kVectorBytes &&
           output.size[kHeight] * output.row_bytes() <= 8 << 10 &&
           input.row_bytes() < kMaxExtent / input.size[kHeight] && output.outer * output.size[kDepth] >= 64;
  }

  void run(const Buffers& buffers, Range slices) const override {
    const bool rows_join =
        (plan_.input.size[kHeight] == 1 || buffers.input.row_stride == plan_.input.row_bytes()) &&
        buffers.output.row_stride == plan_.output.row_bytes();
    if (!rows_join) return by_rows_.run(buffers, {slices.begin * rows_per_unit, slices.end * rows_per_unit});
    const auto joined = [](const View& view) {
      return View{view.data, view.outer_stride, 0, view.depth_stride};
    };
    by_slices_.run({joined(buffers.input), joined(buffers.output), {}}, slices);
  }

  int64_t table_bytes() const override {
    return joined_.table_bytes() + by_rows_.table_bytes() + by_slices_.table_bytes();
  }

 private:
  // The depth becomes the height.
  static ScalePlan with_rows_joined(const ScalePlan& plan) {
    ScalePlan joined;
    static_cast<ScaleSettings&>(joined) = plan;
    for (Tensor* tensor : {&joined.input, &joined.output})
      tensor->size = {1, tensor->size[kDepth], tensor->size[kHeight] * tensor->size[kWidth]};
    joined.axes[kDepth].first = {0};
    joined.axes[kHeight].first = plan.axes[kDepth].first;
    for (const int64_t row : plan.axes[kHeight].first)
      for (const int64_t column : plan.axes[kWidth].first)
        joined.axes[kWidth].first.push_back(int32_t(row * plan.input.size[kWidth] + column));
    return joined;
  }

  const ScalePlan& plan_;
  ScalePlan joined_;
  NearestScale<PixelShuffler> by_rows_, by_slices_;
};

template <class Picker>
KernelPtr picking_by(const ScalePlan& plan) {
  if (plan.arithmetic != Arithmetic::nearest || !Picker::accepts(plan)) return nullptr;
  return std::make_unique<NearestScale<Picker>>(plan);
}

}  // namespace

KernelPtr nearest_rows(const ScalePlan& plan) { return picking_by<RowCopier>(plan); }
KernelPtr nearest_shuffle(const ScalePlan& plan) { return picking_by<PixelShuffler>(plan); }
KernelPtr nearest_pixels(const ScalePlan& plan) { return picking_by<PixelCopier>(plan); }

KernelPtr nearest_slices(const ScalePlan& plan) {
  return SliceShuffler::accepts(plan) ? std::make_unique<SliceShuffler>(plan) : nullptr;
}

}  // namespace pyacl::cpu::PYACL_TARGET
