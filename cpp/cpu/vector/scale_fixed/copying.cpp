// The ways into and out of scratch, for rows that the passes cannot read or write where they lie.
#include <cmath>

#include "cpu/vector/scale_fixed/stages.h"
#include "cpu/vector/scale_fixed/sums.h"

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
    for (const Piece& piece : columns_.tiles[tile].source_pieces)
      copy(sources.shifted(piece.in_array), targets.shifted(piece.in_tile), rows, piece.length);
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

// Requant::store. What comes before its multiply-add is exact in float32, however it is arranged. A plan
// that gets by with words has a ratio of at most 128, so the result fits an int32.
template <class T>
struct Requantize {
  float unit, middle, ratio, zero;

  explicit Requantize(const ScalePlan& plan)
      : unit(std::ldexp(1.0f, -plan.fraction_bits)),
        middle(float((std::is_signed_v<T> ? 0 : 128) - plan.requant.input_zero)),
        ratio(float(plan.requant.ratio)),
        zero(float(plan.requant.output_zero)) {}

  PYACL_INLINE Bytes operator()(const uint8_t* row, int64_t at) const {
    const auto quarter = [&](int i) PYACL_INLINED {
      const Vec<float> total = load_float(reinterpret_cast<const int16_t*>(row) + at + i * kLanes<float>);
      return round_to_int(fma(fma(total, splat(unit), splat(middle)), splat(ratio), splat(zero)));
    };
    return Bytes(narrow<T>(narrow<int16_t>(quarter(0), quarter(1)), narrow<int16_t>(quarter(2), quarter(3))));
  }
};

template <class Convert>
class WritingStage : public RowStage {
 public:
  WritingStage(const Columns& columns, Convert convert) : columns_(columns), convert_(convert) {}

  void run(size_t tile, Rows sources, Rows targets, int64_t rows, std::byte*) const override {
    const Convert convert = convert_;
    for (const Piece piece : columns_.tiles[tile].output_pieces) {
      for (int64_t row = 0; row < rows; ++row) {
        const uint8_t* source = sources[row];
        fill_row(targets[row] + piece.in_array, piece.length,
                 [&](int64_t at) PYACL_INLINED { return convert(source, piece.in_tile + at); });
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

}  // namespace

std::unique_ptr<RowStage> reading_stage(const ScalePlan& plan, const Columns& columns) {
  return std::make_unique<ReadingStage>(plan, columns);
}

std::unique_ptr<RowStage> writing_stage(const ScalePlan& plan, const Columns& columns,
                                        std::optional<SumFormat> format) {
  if (!format) return writing_with(columns, CopyBytes{});
  if (format->writes_bytes) return writing_with(columns, NarrowTotals{*format});
  return plan.output.dtype == DType::i8 ? writing_with(columns, Requantize<int8_t>(plan))
                                        : writing_with(columns, Requantize<uint8_t>(plan));
}

}  // namespace pyacl::cpu::PYACL_TARGET::fixed
