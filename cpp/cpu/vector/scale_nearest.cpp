// Nearest-neighbour scale. A unit is a row of the output.
#include <numeric>

#include "cpu/targets.h"
#include "cpu/vector/shuffle_table.h"
#include "plan/scale.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

int64_t pixel_bytes(const ScalePlan& plan) { return plan.input.inner * size_of(plan.input.dtype); }

// Requant::store, in place, on one vector of float lanes.
template <class T>
PYACL_INLINE void requantize_vector(T* elements, const Requant& requant) {
  using Limits = std::numeric_limits<T>;
  const auto mapped = [&](auto centred) PYACL_INLINED {
    using Real = Lane<decltype(centred)>;
    const auto level = fma(centred, splat(Real(requant.ratio)), splat(Real(requant.output_zero)));
    return min(max(level, splat(Real(Limits::min()))), splat(Real(Limits::max())));
  };
  const Vec<int32_t> centred = load_wide<int32_t>(elements) - requant.input_zero;
  if constexpr (sizeof(T) == 1) {
    store_float(elements, mapped(convert<float>(centred)));
  } else {
    Vec<int32_t, kLanes<double>> halves[2];
    store(halves, centred);
    for (auto& half : halves) half = convert<int32_t>(round_even(mapped(to_double(half))));
    store_narrow(elements, load_as<Vec<int32_t>>(halves));
  }
}

template <class T>
void requantize(std::byte* row, int64_t length, Requant requant) {
  T* elements = reinterpret_cast<T*>(row);
  for (; length >= kLanes<float>; length -= kLanes<float>, elements += kLanes<float>)
    requantize_vector(elements, requant);
  if (length == 0) return;
  T tail[kLanes<float>]{};
  std::memcpy(tail, elements, length * sizeof(T));
  requantize_vector(tail, requant);
  std::memcpy(elements, tail, length * sizeof(T));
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
                      for (int i = 0; requantize_ && i < batch.count; ++i)
                        if (i == 0 || batch.targets[i] != batch.targets[i - 1])
                          requantize_(batch.targets[i], plan_.output.row_length(), plan_.requant);
                    });
  }

  int64_t table_bytes() const override { return picker_.table_bytes(); }

 private:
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
    return plan.output.row_bytes() >= 256 &&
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
      store(target + at, load_as<Vec<uint8_t>>(source + at));
      store(target + at + kVectorBytes, load_as<Vec<uint8_t>>(source + at + kVectorBytes));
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
    return pixel_bytes(plan) < 32 && plan.output.row_bytes() <= 1 << 18 &&
           plan.input.row_bytes() < kMaxExtent;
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
    if (table_.loads() == 1)
      return twice ? table_.apply<1, 1, 2>(0, bytes_, rows, zero, join)
                   : table_.apply<1, 1>(0, bytes_, rows, zero, join);
    twice ? table_.apply<0, 1, 2>(0, bytes_, rows, zero, join)
          : table_.apply<0, 1>(0, bytes_, rows, zero, join);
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

template <class Picker>
KernelEntry<ScalePlan> entry(const char* family) {
  return {
      family,
      [](const ScalePlan& plan) { return plan.arithmetic == Arithmetic::nearest && Picker::accepts(plan); },
      [](const ScalePlan& plan) -> std::unique_ptr<Kernel> {
        return std::make_unique<NearestScale<Picker>>(plan);
      }};
}

}  // namespace

KernelTable<ScalePlan> nearest_scale_kernels() {
  return {entry<RowCopier>("scale_nearest_rows"), entry<PixelShuffler>("scale_nearest_shuffle"),
          entry<PixelCopier>("scale_nearest_pixels")};
}

}  // namespace pyacl::cpu::PYACL_TARGET
