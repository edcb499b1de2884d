// The pass over the width for any taps and channels. A strip of rows is transposed so that each element
// of a row becomes a vector of words, those are summed as rows would be, and the result is transposed back.
#include "cpu/scale/fixed/stages.h"
#include "cpu/scale/fixed/sums.h"

namespace pyacl::cpu::PYACL_TARGET::fixed {
namespace {

// Sources are transposed a chunk at a time, which then stays in the first-level cache.
constexpr int64_t kChunkBytes = tuning::kL1Bytes / 2, kMostChunkBytes = 1 << 20;

using Strip = uint8_t* [kStripRows];

// Calls `body(at)` for blocks of a group's worth of T that cover `range`. The last may overlap.
template <class T, class Body>
PYACL_INLINE void for_blocks(Range range, const Body& body) {
  constexpr int kBlock = kGroupBytes / sizeof(T);
  assert(range.size() <= 0 || range.end >= kBlock);
  for (int64_t at = range.begin; at < range.end; at += kBlock) body(std::min(at, range.end - kBlock));
}

// Group g of vector i holds row 8 * g + i, here and on the way back.
template <class T>
PYACL_NOINLINE void rows_to_columns(const Strip& rows, Range elements, Words* columns) {
  for_blocks<T>(elements, [&](int64_t at) PYACL_INLINED {
    Vec<T> v[8];
    PYACL_UNROLL
    for (int i = 0; i < 8; ++i)
      v[i] = Vec<T>(load_groups([&](int group) { return rows[8 * group + i] + at * sizeof(T); }));
    riffle<3>(v);
    Words* block = columns + (at - elements.begin);
    PYACL_UNROLL
    for (int i = 0; i < 8; ++i) {
      if constexpr (sizeof(T) == 2) {
        block[i] = v[i];
      } else {  // each group holds two columns
        block[2 * i] = Words(zip_groups<0>(v[i], Bytes{}));
        block[2 * i + 1] = Words(zip_groups<1>(v[i], Bytes{}));
      }
    }
  });
}

template <class T>
PYACL_NOINLINE void columns_to_rows(const Words* columns, Range elements, const Strip& rows, uint8_t flip) {
  for_blocks<T>(elements, [&](int64_t at) PYACL_INLINED {
    Vec<T> v[8];
    PYACL_UNROLL
    for (int i = 0; i < 8; ++i) {
      if constexpr (sizeof(T) == 2) {
        v[i] = columns[at + i];
      } else {
        v[i] = pack(columns[at + 2 * i], columns[at + 2 * i + 1]) ^ flip;
      }
    }
    riffle<sizeof(T) == 2 ? 3 : 4>(v);
    PYACL_UNROLL
    for (int i = 0; i < 8; ++i)
      store_groups([&](int group) { return rows[8 * group + i] + at * sizeof(T); }, Bytes(v[i]));
  });
}

// `columns` starts at element `origin` of the tile. `Channels` channels share each load of a weight.
// `Pairs` is the most of any output, or 0 to go by each output's own. Results for bytes are left shifted.
template <class Sum, int Channels, bool IsWholePixel, int Pairs>
void blend_columns(const WeightTable& table, Range outputs, int64_t any_channels, const Words* columns,
                   int64_t origin, Words* results) {
  const SumFormat format = table.format();
  const int64_t channels = IsWholePixel ? Channels : any_channels, stride = table.stride();
  const uint32_t* cells = table.cells(outputs.begin);
  for (int64_t i = 0; i < outputs.size(); ++i, cells += stride, results += channels) {
    for (int64_t next = 0; next < channels; next += Channels) {
      const int64_t channel = std::min(next, channels - Channels);
      const Words* taps = columns + (cells[kFirstTap] * channels + channel - origin);
      Sum sums[Channels];
      PYACL_UNROLL
      for (Sum& sum : sums) sum = Sum::start(cells);
      repeat_for<Pairs>(0, int(cells[kPairs]), [&](int pair) PYACL_INLINED {
        const typename Sum::Weights weights(cells + kWeights + 2 * pair);
        PYACL_UNROLL
        for (int c = 0; c < Channels; ++c) {
          sums[c].add(WordTaps{taps[c], taps[channels + c]}, weights);
          if (Pairs) sums[c].settle();
        }
        taps += 2 * channels;
      });
      PYACL_UNROLL
      for (int c = 0; c < Channels; ++c) {
        const Words total = sums[c].total(format);
        results[channel + c] = std::is_same_v<Sum, RoundedSum> ? total >> format.byte_shift : total;
      }
    }
  }
}

using BlendColumns = decltype(&blend_columns<RoundedSum, 1, true, 0>);

template <class Sum, int Channels, bool IsWholePixel>
BlendColumns unrolled_for(int pairs) {
  constexpr BlendColumns choices[] = {
      blend_columns<Sum, Channels, IsWholePixel, 0>, blend_columns<Sum, Channels, IsWholePixel, 1>,
      blend_columns<Sum, Channels, IsWholePixel, 2>, blend_columns<Sum, Channels, IsWholePixel, 3>};
  return choices[pairs <= 3 ? pairs : 0];
}

template <class Sum>
BlendColumns blend_columns_for(int64_t channels, int pairs) {
  if (channels == 1) return unrolled_for<Sum, 1, true>(pairs);
  if (channels == 3) return unrolled_for<Sum, 3, true>(pairs);
  if constexpr (Sum::kRegisters == 1) {
    if (channels > 3 && channels != 5) return unrolled_for<Sum, 4, false>(pairs);
  }
  return pairs == 2 ? blend_columns<Sum, 2, false, 2> : blend_columns<Sum, 2, false, 0>;
}

// In elements. Neighbouring chunks overlap by an output's taps, so a chunk holds several outputs' worth.
int64_t chunk_capacity(const AxisTaps& taps, const Columns& columns) {
  int64_t longest = 0;
  for (const ColumnTile& tile : columns.tiles) longest = std::max(longest, columns.readable(tile));
  const int64_t one_output = taps.width * columns.channels;
  const int64_t wanted =
      std::clamp(4 * one_output, kChunkBytes / kVectorBytes, kMostChunkBytes / kVectorBytes);
  return std::min(longest, std::max(wanted, one_output));
}

// Beyond a chunk, for padded taps to read. Only up to three pairs are padded to the most of any output.
int64_t chunk_slack(const AxisTaps& taps, const Columns& columns) {
  return (taps.width <= 6 ? taps.width + 1 : 1) * columns.channels;
}

class TransposingStage : public RowStage {
 public:
  TransposingStage(const ScalePlan& plan, size_t index, const SumFormat& general, const Columns& columns)
      : columns_(columns), table_(plan, index, general, columns.first, false) {
    const SumKind kind = table_.format().kind;
    blend_ = kind == SumKind::rounded ? blend_columns_for<RoundedSum>(columns.channels, table_.pairs())
             : kind == SumKind::exact ? blend_columns_for<ExactSum<false>>(columns.channels, table_.pairs())
                                      : blend_columns_for<ExactSum<true>>(columns.channels, table_.pairs());
    const AxisTaps& taps = plan.axes[kWidth];
    const int64_t capacity = chunk_capacity(taps, columns);
    results_at_ = capacity + chunk_slack(taps, columns);
    for (const ColumnTile& tile : columns.tiles) chunks_.push_back(cut(tile, taps, capacity));
  }

  void run(size_t tile, Rows sources, Rows targets, int64_t rows, std::byte* scratch) const override {
    for (int64_t row = 0; row < rows; row += kStripRows) {
      Strip from, to;  // a short strip repeats its last row
      for (int i = 0; i < kStripRows; ++i) {
        from[i] = sources[std::min(row + i, rows - 1)];
        to[i] = targets[std::min(row + i, rows - 1)];
      }
      run_strip(tile, from, to, reinterpret_cast<Words*>(scratch));
    }
  }

  int64_t table_bytes() const override { return table_.bytes(); }

 private:
  struct Chunk {
    Range outputs;   // pixels
    Range elements;  // of the tile's sources
  };

  std::vector<Chunk> cut(const ColumnTile& tile, const AxisTaps& taps, int64_t capacity) const {
    std::vector<Chunk> chunks;
    const int64_t channels = columns_.channels, readable = columns_.readable(tile);
    for (int64_t i = tile.outputs.begin; i < tile.outputs.end; ++i) {
      const int64_t begin = std::min(columns_.first[i] * channels, readable - kGroupBytes);
      const Range reads{begin, std::max(begin + kGroupBytes, (columns_.first[i] + taps.count[i]) * channels)};
      if (!chunks.empty()) {
        Chunk& chunk = chunks.back();
        const Range both{std::min(chunk.elements.begin, reads.begin),
                         std::max(chunk.elements.end, reads.end)};
        if (both.size() <= capacity && chunk.outputs.size() * channels < capacity) {
          chunk = {{chunk.outputs.begin, i + 1}, both};
          continue;
        }
      }
      chunks.push_back({{i, i + 1}, reads});
    }
    return chunks;
  }

  void run_strip(size_t index, const Strip& from, const Strip& to, Words* columns) const {
    const ColumnTile& tile = columns_.tiles[index];
    const SumFormat& format = table_.format();
    Words* results = columns + results_at_;
    int64_t written = 0;
    for (const Chunk& chunk : chunks_[index]) {
      (format.reads_bytes ? rows_to_columns<uint8_t> : rows_to_columns<int16_t>)(from, chunk.elements,
                                                                                 columns);
      blend_(table_, chunk.outputs, columns_.channels, columns, chunk.elements.begin,
             results + (chunk.outputs.begin - tile.outputs.begin) * columns_.channels);
      const int64_t ready = (chunk.outputs.end - tile.outputs.begin) * columns_.channels;
      const int64_t end = chunk.outputs.end == tile.outputs.end ? std::max<int64_t>(ready, kGroupBytes)
                                                                : ready / kGroupBytes * kGroupBytes;
      (format.writes_bytes ? columns_to_rows<uint8_t> : columns_to_rows<int16_t>)(results, {written, end}, to,
                                                                                  format.flip);
      written = end;
    }
  }

  const Columns& columns_;
  WeightTable table_;
  BlendColumns blend_;
  std::vector<std::vector<Chunk>> chunks_;  // of each tile
  int64_t results_at_;                      // in scratch, after the chunk
};

}  // namespace

int64_t transposing_scratch(const AxisTaps& taps, const Columns& columns) {
  int64_t results = kGroupBytes;
  for (const ColumnTile& tile : columns.tiles) results = std::max(results, columns.output_length(tile));
  return (chunk_capacity(taps, columns) + chunk_slack(taps, columns) + results) * kVectorBytes;
}

std::unique_ptr<RowStage> transposing_stage(const ScalePlan& plan, size_t index, const SumFormat& general,
                                            const Columns& columns) {
  return std::make_unique<TransposingStage>(plan, index, general, columns);
}

}  // namespace pyacl::cpu::PYACL_TARGET::fixed
