// The ways into and out of scratch, for rows that the passes cannot read or write where they lie.
#include <cmath>

#include "cpu/scale/fixed/stages.h"
#include "cpu/scale/fixed/sums.h"

namespace pyacl::cpu::PYACL_TARGET::fixed {
namespace {

// Stores `vector_at(at)` over exactly `length` bytes. A short row reads a whole vector from 0.
template <class VectorAt>
PYACL_INLINE void fill_row(uint8_t* target, int64_t length, const VectorAt& vector_at) {
  if (length < kVectorBytes) return store_partial(target, vector_at(0), length);
  for (int64_t at = 0; at < length - kVectorBytes; at += kVectorBytes) store(target + at, vector_at(at));
  store(target + length - kVectorBytes, vector_at(length - kVectorBytes));
}

class ReadingStage : public RowStage {
 public:
  ReadingStage(const ScalePlan& plan, const Columns& columns)
      : columns_(columns), flip_(plan.input.dtype == DType::i8 ? 0x80 : 0) {}

  void run(size_t tile, Rows sources, Rows targets, int64_t rows, std::byte*) const override {
    for (const Span& span : columns_.tiles[tile].source_spans)
      copy(sources.shifted(span.in_array), targets.shifted(span.in_tile), rows, span.length);
  }

 private:
  void copy(Rows sources, Rows targets, int64_t rows, int64_t length) const {
    const Bytes flip = splat(flip_);
    for (int64_t row = 0; row < rows; ++row) {
      const uint8_t* source = sources[row];
      if (length < kVectorBytes) {
        copy_few<kVectorBytes / 2>(targets[row], source, length);
      } else {
        fill_row(targets[row], length, [&](int64_t at) { return load(source + at) ^ flip; });
      }
    }
    // Afterwards, as a wide load waits for narrow stores that are still under way.
    if (length < kVectorBytes && flip_)
      for (int64_t row = 0; row < rows; ++row) store(targets[row], load(targets[row]) ^ flip);
  }

  const Columns& columns_;
  uint8_t flip_;
};

// Each of these makes a vector of the output from a scratch row.

struct CopyBytes {
  PYACL_INLINE Bytes operator()(const uint8_t* row, int64_t at) const { return load(row + at); }
};

struct NarrowTotals {
  SumFormat format;

  PYACL_INLINE Bytes operator()(const uint8_t* row, int64_t at) const {
    return narrow_totals(load_as<Words>(row + 2 * at), load_as<Words>(row + 2 * at + kVectorBytes), format);
  }
};

// `quarter(i)` is a vector of int32 from the i-th quarter of the bytes on.
template <class T, class Quarter>
PYACL_INLINE Bytes narrow_quarters(const Quarter& quarter) {
  return Bytes(narrow<T>(narrow<int16_t>(quarter(0), quarter(1)), narrow<int16_t>(quarter(2), quarter(3))));
}

struct NarrowLongTotals {
  uint8_t flip;

  PYACL_INLINE Bytes operator()(const uint8_t* row, int64_t at) const {
    const auto quarter = [&](int i) PYACL_INLINED { return load_as<Ints>(row + 4 * at + i * kVectorBytes); };
    return narrow_quarters<int8_t>(quarter) ^ flip;
  }
};

// Requant::store, from totals in words or in int32.
template <class T, class Total>
struct Requantize {
  int32_t middle;
  float unit, input_zero, ratio, output_zero;

  explicit Requantize(const ScalePlan& plan)
      : middle((std::is_signed_v<T> ? 0 : 128) << plan.fraction_bits),
        unit(std::ldexp(1.0f, -plan.fraction_bits)),
        input_zero(float(plan.requant.input_zero)),
        ratio(float(plan.requant.ratio)),
        output_zero(float(plan.requant.output_zero)) {}

  PYACL_INLINE Bytes operator()(const uint8_t* row, int64_t at) const {
    return narrow_quarters<T>([&](int i) PYACL_INLINED {
      const Ints total = load_wide<int32_t>(reinterpret_cast<const Total*>(row) + at + i * kLanes<float>);
      const Vec<float> centred = fma(convert<float>(total + middle), splat(unit), splat(-input_zero));
      const Vec<float> level = fma(centred, splat(ratio), splat(output_zero));
      // A plan that gets by with words has a ratio of at most 128, so its levels fit an int32.
      return round_to_int(sizeof(Total) == 2 ? level : min(max(level, splat(-256.0f)), splat(256.0f)));
    });
  }
};

template <class Convert>
class WritingStage : public RowStage {
 public:
  WritingStage(const Columns& columns, Convert convert) : columns_(columns), convert_(convert) {}

  void run(size_t tile, Rows sources, Rows targets, int64_t rows, std::byte*) const override {
    const Convert convert = convert_;
    for (const Span span : columns_.tiles[tile].output_spans) {
      for (int64_t row = 0; row < rows; ++row) {
        const uint8_t* source = sources[row];
        fill_row(targets[row] + span.in_array, span.length,
                 [&](int64_t at) PYACL_INLINED { return convert(source, span.in_tile + at); });
      }
    }
  }

 private:
  const Columns& columns_;
  Convert convert_;
};

template <class Convert>
std::unique_ptr<RowStage> writing_with(const Columns& columns, Convert convert) {
  return std::make_unique<WritingStage<Convert>>(columns, convert);
}

template <class Total>
std::unique_ptr<RowStage> requantizing(const ScalePlan& plan, const Columns& columns) {
  return plan.output.dtype == DType::i8 ? writing_with(columns, Requantize<int8_t, Total>(plan))
                                        : writing_with(columns, Requantize<uint8_t, Total>(plan));
}

}  // namespace

std::unique_ptr<RowStage> reading_stage(const ScalePlan& plan, const Columns& columns) {
  return std::make_unique<ReadingStage>(plan, columns);
}

std::unique_ptr<RowStage> writing_stage(const ScalePlan& plan, const Columns& columns,
                                        std::optional<SumFormat> format) {
  if (!format) return writing_with(columns, CopyBytes{});
  const bool is_long = format->kind == SumKind::longs;
  if (plan.requant.changes_values())
    return is_long ? requantizing<int32_t>(plan, columns) : requantizing<int16_t>(plan, columns);
  return is_long ? writing_with(columns, NarrowLongTotals{format->flip})
                 : writing_with(columns, NarrowTotals{*format});
}

}  // namespace pyacl::cpu::PYACL_TARGET::fixed
