// Weighted sums of rows: the passes over depth and height, and over the width of wide pixels.
#include "cpu/scale/fixed/stages.h"
#include "cpu/scale/fixed/sums.h"

namespace pyacl::cpu::PYACL_TARGET::fixed {
namespace {

using tuning::kCacheLine;

// Addresses are sums of parts that mean nothing alone, so they stay integers until here.
template <class V>
PYACL_INLINE V load_at(intptr_t address) {
  return load_as<V>(reinterpret_cast<const void*>(address));
}

// The sums of kVectorBytes neighbouring elements.
template <class Sum, class In, class Out>
struct VectorSums {
  static constexpr int kSourceBytes = kVectorBytes * sizeof(In), kTargetBytes = kVectorBytes * sizeof(Out);
  Sum low, high;

  PYACL_INLINE void add(intptr_t a, intptr_t b, const typename Sum::Weights& weights) {
    if constexpr (sizeof(In) == 1) {
      constexpr uint8_t kFlip = std::is_signed_v<In> ? 0x80 : 0;
      const BytePairs pairs = pair_up(load_at<Bytes>(a) ^ kFlip, load_at<Bytes>(b) ^ kFlip);
      low.add(ByteTaps<0>{pairs}, weights);
      high.add(ByteTaps<1>{pairs}, weights);
    } else {
      low.add(WordTaps{load_at<Words>(a), load_at<Words>(b)}, weights);
      high.add(WordTaps{load_at<Words>(a + kVectorBytes), load_at<Words>(b + kVectorBytes)}, weights);
    }
  }

  PYACL_INLINE void finish(intptr_t address, const SumFormat& format) const {
    const Words a = low.total(format), b = high.total(format);
    uint8_t* target = reinterpret_cast<uint8_t*>(address);
    if constexpr (sizeof(Out) == 1) {
      store(target, sizeof(In) == 1 ? pack_totals(a, b, format) : narrow_totals(a, b, format));
    } else {
      store(target, sizeof(In) == 1 ? order_groups<0>(a, b) : a);
      store(target + kVectorBytes, sizeof(In) == 1 ? order_groups<1>(a, b) : b);
    }
  }
};

// One output.
struct Blend {
  const uint32_t* cells;
  Runs sources;  // from its first tap on
  int64_t step;
  intptr_t target;
  const intptr_t* target_places;
  int64_t rows, length;
};

// A few taps, whose rows and weights stay in registers.
template <class Sum, class In, class Out, int Pairs>
PYACL_INLINE void blend_few(const Blend& blend, const SumFormat& format) {
  using Sums = VectorSums<Sum, In, Out>;
  intptr_t a[Pairs], b[Pairs];
  typename Sum::Weights weights[Pairs];
  PYACL_UNROLL
  for (int pair = 0; pair < Pairs; ++pair) {
    a[pair] = blend.sources.starts.address(2 * pair * blend.step);
    b[pair] = blend.sources.starts.address((2 * pair + 1) * blend.step);
    weights[pair] = typename Sum::Weights(blend.cells + kWeights + 2 * pair);
  }
  const intptr_t distance = b[0] - a[0];
  const Sum start = Sum::start(blend.cells);
  const auto blend_at = [&](intptr_t from, intptr_t to) PYACL_INLINED {
    Sums block{start, start};
    PYACL_UNROLL
    for (int pair = 0; pair < Pairs; ++pair) {
      block.add(a[pair] + from, b[pair] + from, weights[pair]);
      block.low.settle(), block.high.settle();
    }
    block.finish(to, format);
    // With this little to compute, memory is the limit: fetch the rows that the next output adds.
    if constexpr (sizeof(In) == 1 && Sum::kRegisters <= 2 && Pairs == 2) {
      prefetch(reinterpret_cast<const void*>(b[1] + from), distance);
      prefetch(reinterpret_cast<const void*>(b[1] + from), 2 * distance);
    }
  };
  const int64_t last = blend.length - kVectorBytes;
  int64_t row = 0;
  do {
    const intptr_t from = blend.sources.places[row], to = blend.target + blend.target_places[row];
    // The second round, if any, is one vector that ends with the row.
    for (int64_t at = 0;; at = last) {
      do blend_at(from + at * intptr_t{sizeof(In)}, to + at * intptr_t{sizeof(Out)});
      while ((at += kVectorBytes) <= last);
      if (at == blend.length) break;
    }
  } while (++row < blend.rows);
}

// Two ways through an output's taps. Rows at even distances need no list, which is a tenth faster.
struct ListedRows {
  Rows rows;
  int64_t step;

  PYACL_INLINE intptr_t operator[](int tap) const { return rows.address(tap * step); }
  PYACL_INLINE void next_pair() { rows = rows.from(2 * step); }
};

struct SpacedRows {
  intptr_t row, distance;

  PYACL_INLINE intptr_t operator[](int tap) const { return row + tap * distance; }

  // There are more rows than the processor follows by itself.
  PYACL_INLINE void next_pair() {
    PYACL_UNROLL
    for (int tap = 0; tap < 2; ++tap)
      prefetch_span<2 * kVectorBytes, prefetch_nearest>(reinterpret_cast<void*>((*this)[tap]),
                                                        2 * tuning::kPrefetchNearest);
    row += 2 * distance;
  }
};

// Any number of taps, with each row's address and weight shared by `Blocks` blocks.
template <class Sum, class In, class Out, int Blocks, class Taps>
PYACL_INLINE void blend_blocks(const uint32_t* output, Taps rows, intptr_t target, const SumFormat& format) {
  using Sums = VectorSums<Sum, In, Out>;
  Sums blocks[Blocks];
  PYACL_UNROLL
  for (auto& block : blocks) block.low = block.high = Sum::start(output);
  const uint32_t *cells = output + kWeights, *end = cells + 2 * output[kPairs];
  do {
    const typename Sum::Weights weights(cells);
    PYACL_UNROLL
    for (int i = 0; i < Blocks; ++i)
      blocks[i].add(rows[0] + i * Sums::kSourceBytes, rows[1] + i * Sums::kSourceBytes, weights);
    rows.next_pair();
  } while ((cells += 2) != end);
  PYACL_UNROLL
  for (int i = 0; i < Blocks; ++i) blocks[i].finish(target + i * Sums::kTargetBytes, format);
}

template <class Sum, class In, class Out>
PYACL_NOINLINE void blend_many(const Blend& given, const SumFormat& given_format) {
  const Blend blend = given;  // copies, which no store can change
  const SumFormat format = given_format;
  constexpr int kBlocks = Sum::kRegisters > 2 ? 1 : 2, kStride = kBlocks * kVectorBytes;
  const ListedRows taps{blend.sources.starts, blend.step};
  const intptr_t distance = taps[1] - taps[0];
  bool is_spaced = sizeof(In) == 1;
  for (int tap = 2; is_spaced && tap < int(2 * blend.cells[kPairs]); ++tap)
    is_spaced = taps[tap] == taps[0] + tap * distance;

  for (int64_t row = 0; row < blend.rows; ++row) {
    const intptr_t place = blend.sources.places[row], first = taps[0] + place;
    const auto listed = [&](int64_t at) PYACL_INLINED {
      return ListedRows{taps.rows.shifted(place + at * intptr_t{sizeof(In)}), blend.step};
    };
    const auto target = [start = blend.target + blend.target_places[row]](int64_t at)
                            PYACL_INLINED { return start + at * intptr_t{sizeof(Out)}; };
    const auto blend_rest = [&](int64_t at, int64_t end) PYACL_INLINED {
      for (; at < end; at += kVectorBytes) {
        const int64_t start = std::min(at, blend.length - kVectorBytes);
        blend_blocks<Sum, In, Out, 1>(blend.cells, listed(start), target(start), format);
      }
    };
    // NumPy aligns to 16 bytes only. From here on, each step through a long row takes whole cache lines.
    int64_t at = -first & (kCacheLine - 1);
    if (!is_spaced || at % kGroupBytes != 0 || blend.length < 16 * kVectorBytes) at = 0;
    blend_rest(0, at);
    if (is_spaced) {
      for (; at + kStride <= blend.length; at += kStride)
        blend_blocks<Sum, In, Out, kBlocks>(blend.cells, SpacedRows{first + at, distance}, target(at),
                                            format);
    } else if constexpr (kBlocks > 1) {
      for (; at + kStride <= blend.length; at += kStride)
        blend_blocks<Sum, In, Out, kBlocks>(blend.cells, listed(at), target(at), format);
    }
    blend_rest(at, blend.length);
  }
}

template <class Sum, class In, class Out>
PYACL_INLINE void blend_output(const Blend& blend, const SumFormat& format) {
  const uint32_t pairs = blend.cells[kPairs];
  if (pairs == 1) return blend_few<Sum, In, Out, 1>(blend, format);
  // Weights in two words are the rule for a few taps only where a preset keeps bytes between passes.
  constexpr bool is_wide = std::is_same_v<Sum, ExactSum<true>>;
  if constexpr (!is_wide || sizeof(In) + sizeof(Out) == 2) {
    if (pairs == 2) return blend_few<Sum, In, Out, 2>(blend, format);
  }
  if constexpr (!is_wide) {
    if (pairs == 3) return blend_few<Sum, In, Out, 3>(blend, format);
  }
  blend_many<Sum, In, Out>(Blend(blend), SumFormat(format));
}

template <class Sum, class In, class Out>
void blend_rows(const WeightTable& table, Range outputs, const Blending& blending) {
  if constexpr (kIsArmv82 && std::is_same_v<Sum, SplitSum<true>>) {
    if (dot_products_pay(table, outputs, blending))
      return dot_rows(table, outputs, blending, std::is_signed_v<In>);
  }
  const auto [sources, targets, origin, step, rows, length] = blending;
  assert(length >= kVectorBytes && rows > 0);
  const SumFormat format = table.format();
  const int64_t stride = table.stride();
  const uint32_t* cells = table.cells(outputs.begin);
  for (int64_t i = 0; i < outputs.size(); ++i, cells += stride) {
    const Runs taps{sources.starts.from(origin + cells[kFirstTap] * step), sources.places};
    const Blend blend{cells, taps, step, targets.starts.address(i), targets.places, rows, length};
    if constexpr (std::is_same_v<Sum, SplitSum<true>>) {
      if (!blend.cells[kHasLow]) {
        blend_output<SplitSum<false>, In, Out>(blend, format);
        continue;
      }
    }
    blend_output<Sum, In, Out>(blend, format);
  }
}

template <class Sum, class In>
BlendRows blend_rows_to(const SumFormat& format) {
  return format.writes_bytes ? blend_rows<Sum, In, uint8_t> : blend_rows<Sum, In, int16_t>;
}

template <class Sum>
BlendRows blend_bytes(const SumFormat& format, bool reads_int8) {
  return reads_int8 ? blend_rows_to<Sum, int8_t>(format) : blend_rows_to<Sum, uint8_t>(format);
}

template <class Sum>
BlendRows blend_any(const SumFormat& format, bool reads_int8) {
  return format.reads_bytes ? blend_bytes<Sum>(format, reads_int8) : blend_rows_to<Sum, int16_t>(format);
}

class WidePixelStage : public RowStage {
 public:
  WidePixelStage(const ScalePlan& plan, size_t index, const SumFormat& general, const Columns& columns)
      : columns_(columns),
        table_(plan, index, general, columns.first, true),
        blend_(blend_rows_for(table_.format(), index == 0 && plan.input.dtype == DType::i8)) {
    const SumFormat& format = table_.format();
    const bool writes_output = format.writes_bytes && index + 1 == plan.passes.size();
    const int64_t source_bytes = columns.channels * format.source_bytes();
    const int64_t target_bytes = writes_output ? columns.pitch : columns.channels * format.target_bytes();
    for (const ColumnTile& tile : columns.tiles) {
      tile_starts_.push_back(sources_.size());
      const Range pixels = tile.sources;
      for (int64_t pixel = pixels.begin; pixel < pixels.end; ++pixel) {
        sources_.push_back(index == 0 ? (pixel % columns.size - pixels.begin) * columns.pitch
                                      : (pixel - pixels.begin) * source_bytes);
      }
      sources_.push_back(sources_.back());
      while (int64_t(targets_.size()) < tile.outputs.size())
        targets_.push_back(targets_.size() * target_bytes);
    }
  }

  void run(size_t tile, Rows sources, Rows targets, int64_t rows, std::byte*) const override {
    const Runs from{{&sources_[tile_starts_[tile]], sources.offset}, sources.addresses};
    const Runs to{{targets_.data(), targets.offset}, targets.addresses};
    blend_(table_, columns_.tiles[tile].outputs, {from, to, 0, 1, rows, columns_.channels});
  }

  int64_t table_bytes() const override {
    return table_.bytes() + int64_t(sources_.size() * sizeof(intptr_t));
  }

 private:
  const Columns& columns_;
  WeightTable table_;
  BlendRows blend_;
  std::vector<intptr_t> sources_, targets_;  // where the pixels lie in a row
  std::vector<size_t> tile_starts_;          // in `sources_`
};

}  // namespace

BlendRows blend_rows_for(const SumFormat& format, bool reads_int8) {
  switch (format.kind) {
    case SumKind::split: return blend_bytes<SplitSum<true>>(format, reads_int8);
    case SumKind::rounded: return blend_rows_to<RoundedSum, int16_t>(format);
    case SumKind::exact: return blend_any<ExactSum<false>>(format, reads_int8);
    case SumKind::longs: return blend_longs_for(format, reads_int8);
    case SumKind::wide: break;
  }
  return blend_any<ExactSum<true>>(format, reads_int8);
}

std::unique_ptr<RowStage> wide_pixel_stage(const ScalePlan& plan, size_t index, const SumFormat& general,
                                           const Columns& columns) {
  return std::make_unique<WidePixelStage>(plan, index, general, columns);
}

}  // namespace pyacl::cpu::PYACL_TARGET::fixed
