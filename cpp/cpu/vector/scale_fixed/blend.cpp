// Weighted sums of rows: the passes over depth and height, and over the width of wide pixels.
#include "cpu/vector/scale_fixed/stages.h"
#include "cpu/vector/scale_fixed/sums.h"

namespace pyacl::cpu::PYACL_TARGET::fixed {
namespace {

constexpr int kCacheLine = 64;

// The sums of kVectorBytes neighbouring elements.
template <class Sum, class In, class Out>
struct Block {
  Sum low, high;

  PYACL_INLINE void add(const uint8_t* a, const uint8_t* b, int64_t at,
                        const typename Sum::Weights& weights) {
    a += at * sizeof(In), b += at * sizeof(In);
    if constexpr (sizeof(In) == 1) {
      const BytePairs pairs = pair_up(load(a), load(b));
      low.add(ByteTaps<0>{pairs}, weights);
      high.add(ByteTaps<1>{pairs}, weights);
    } else {
      low.add(WordTaps{load_as<Words>(a), load_as<Words>(b)}, weights);
      high.add(WordTaps{load_as<Words>(a + kVectorBytes), load_as<Words>(b + kVectorBytes)}, weights);
    }
  }

  PYACL_INLINE void finish(uint8_t* target, int64_t at, const SumFormat& format) const {
    const Words a = low.total(format), b = high.total(format);
    target += at * sizeof(Out);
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
  Rows sources;  // from its first tap on
  int64_t step;
  uint8_t* target;
  int64_t length;
};

// A few taps, whose rows and weights stay in registers.
template <class Sum, class In, class Out, int Pairs>
PYACL_INLINE void blend_few(const Blend& blend, const SumFormat& format) {
  const uint8_t *a[Pairs], *b[Pairs];
  typename Sum::Weights weights[Pairs];
  PYACL_UNROLL
  for (int pair = 0; pair < Pairs; ++pair) {
    a[pair] = blend.sources[2 * pair * blend.step], b[pair] = blend.sources[(2 * pair + 1) * blend.step];
    weights[pair] = typename Sum::Weights(blend.cells + kWeights + 2 * pair);
  }
  const intptr_t distance = intptr_t(b[0]) - intptr_t(a[0]);
  const Sum start = Sum::start(blend.cells);
  const auto blend_at = [&](int64_t at) PYACL_INLINED {
    Block<Sum, In, Out> block{start, start};
    PYACL_UNROLL
    for (int pair = 0; pair < Pairs; ++pair) {
      block.add(a[pair], b[pair], at, weights[pair]);
      block.low.settle(), block.high.settle();
    }
    block.finish(blend.target, at, format);
    // With this little to compute, memory is the limit: fetch the rows that the next output adds.
    if constexpr (sizeof(In) == 1 && Sum::kRegisters <= 2 && Pairs == 2) {
      prefetch(b[1] + at, distance);
      prefetch(b[1] + at, 2 * (distance));
    }
  };
  const int64_t last = blend.length - kVectorBytes;
  for (int64_t at = 0; at < last; at += kVectorBytes) blend_at(at);
  blend_at(last);
}

// Two ways through an output's taps. Rows at even distances need no list, which is a tenth faster.
struct ListedRows {
  Rows rows;
  int64_t step;

  PYACL_INLINE const uint8_t* operator[](int tap) const { return rows[tap * step]; }
  PYACL_INLINE void next_pair() { rows = rows.from(2 * step); }
};

struct SpacedRows {
  intptr_t row, distance;

  PYACL_INLINE const uint8_t* operator[](int tap) const {
    return reinterpret_cast<uint8_t*>(row + tap * distance);
  }

  // There are more rows than the processor follows by itself. They go to the second-level cache only.
  PYACL_INLINE void next_pair() {
    __builtin_prefetch(reinterpret_cast<void*>(row + 4 * kCacheLine), 0, 2);
    __builtin_prefetch(reinterpret_cast<void*>(row + distance + 4 * kCacheLine), 0, 2);
    row += 2 * distance;
  }
};

// Any number of taps, with each row's address and weight shared by `Blocks` blocks.
template <class Sum, class In, class Out, int Blocks, class Taps>
PYACL_INLINE void blend_blocks(const Blend& blend, Taps rows, int64_t at, const SumFormat& format) {
  Block<Sum, In, Out> blocks[Blocks];
  PYACL_UNROLL
  for (auto& block : blocks) block.low = block.high = Sum::start(blend.cells);
  const uint32_t *cells = blend.cells + kWeights, *end = cells + 2 * blend.cells[kPairs];
  do {
    const typename Sum::Weights weights(cells);
    PYACL_UNROLL
    for (int i = 0; i < Blocks; ++i) blocks[i].add(rows[0], rows[1], i * kVectorBytes, weights);
    rows.next_pair();
  } while ((cells += 2) != end);
  PYACL_UNROLL
  for (int i = 0; i < Blocks; ++i) blocks[i].finish(blend.target, at + i * kVectorBytes, format);
}

template <class Sum, class In, class Out>
PYACL_NOINLINE void blend_many(const Blend blend, const SumFormat format) {
  constexpr int kBlocks = Sum::kRegisters > 2 ? 1 : 2, kStride = kBlocks * kVectorBytes;
  const auto listed = [&](int64_t at) {
    return ListedRows{{blend.sources.addresses, blend.sources.offset + at * intptr_t{sizeof(In)}},
                      blend.step};
  };
  const auto blend_rest = [&](int64_t at, int64_t end) PYACL_INLINED {
    for (; at < end; at += kVectorBytes) {
      const int64_t start = std::min(at, blend.length - kVectorBytes);
      blend_blocks<Sum, In, Out, 1>(blend, listed(start), start, format);
    }
  };
  const ListedRows taps = listed(0);
  const intptr_t first = intptr_t(taps[0]), distance = intptr_t(taps[1]) - first;
  bool is_spaced = sizeof(In) == 1;
  for (int tap = 2; is_spaced && tap < int(2 * blend.cells[kPairs]); ++tap)
    is_spaced = intptr_t(taps[tap]) == first + tap * distance;

  // NumPy aligns to 16 bytes only. From here on, each step through a long row takes whole cache lines.
  int64_t at = -first & (kCacheLine - 1);
  if (!is_spaced || at % kGroupBytes != 0 || blend.length < 16 * kVectorBytes) at = 0;
  blend_rest(0, at);
  if (is_spaced) {
    for (; at + kStride <= blend.length; at += kStride)
      blend_blocks<Sum, In, Out, kBlocks>(blend, SpacedRows{first + at, distance}, at, format);
  } else if constexpr (kBlocks > 1) {
    for (; at + kStride <= blend.length; at += kStride)
      blend_blocks<Sum, In, Out, kBlocks>(blend, listed(at), at, format);
  }
  blend_rest(at, blend.length);
}

template <class Sum, class In, class Out>
PYACL_INLINE void blend_output(const Blend& blend, const SumFormat& format) {
  const uint32_t pairs = blend.cells[kPairs];
  if (pairs == 1) return blend_few<Sum, In, Out, 1>(blend, format);
  // Sums in 32 bits are the rule only where a preset keeps bytes between passes.
  constexpr bool is_brief = !std::is_same_v<Sum, ExactSum<false>> && !std::is_same_v<Sum, ExactSum<true>>;
  if constexpr (is_brief || sizeof(In) + sizeof(Out) == 2) {
    if (pairs == 2) return blend_few<Sum, In, Out, 2>(blend, format);
  }
  if constexpr (is_brief) {
    if (pairs == 3) return blend_few<Sum, In, Out, 3>(blend, format);
  }
  blend_many<Sum, In, Out>(blend, format);
}

template <class Sum, class In, class Out>
void blend_rows(const WeightTable& table, Range outputs, const TapRows& sources, Rows targets,
                int64_t length) {
  const auto [rows, origin, step, run] = sources;
  const SumFormat format = table.format();
  const int64_t stride = table.stride();
  const uint32_t* cells = table.cells(outputs.begin);
  for (int64_t i = 0, row = 0, end = outputs.size() * run; i < end; ++i) {
    const Blend blend{cells, rows.from(origin + row + cells[kFirstTap] * step), step, targets[i], length};
    if (++row == run) row = 0, cells += stride;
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
BlendRows blend_rows_between(const SumFormat& format) {
  return format.reads_bytes ? blend_rows_to<Sum, uint8_t>(format) : blend_rows_to<Sum, int16_t>(format);
}

class WidePixelStage : public RowStage {
 public:
  WidePixelStage(const ScalePlan& plan, size_t index, const Columns& columns)
      : columns_(columns), table_(plan, index, columns.first, true), blend_(blend_rows_for(table_.format())) {
    const int64_t source_bytes = columns.channels * (table_.format().reads_bytes ? 1 : 2);
    const int64_t target_bytes = columns.channels * (table_.format().writes_bytes ? 1 : 2);
    for (const Tile& tile : columns.tiles) {
      tile_starts_.push_back(sources_.size());
      for (int64_t i = 0; i < tile.sources.size(); ++i) sources_.push_back(i * source_bytes);
      sources_.push_back(sources_.back());
      while (int64_t(targets_.size()) < tile.outputs.size())
        targets_.push_back(targets_.size() * target_bytes);
    }
  }

  void run(size_t tile, Rows sources, Rows targets, int64_t rows, std::byte*) const override {
    for (int64_t row = 0; row < rows; ++row) {
      blend_(table_, columns_.tiles[tile].outputs,
             {{&sources_[tile_starts_[tile]], intptr_t(sources[row])}, 0, 1},
             {targets_.data(), intptr_t(targets[row])}, columns_.channels);
    }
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

BlendRows blend_rows_for(const SumFormat& format) {
  switch (format.kind) {
    case SumKind::split: return blend_rows_to<SplitSum<true>, uint8_t>(format);
    case SumKind::rounded: return blend_rows_to<RoundedSum, int16_t>(format);
    case SumKind::exact: return blend_rows_between<ExactSum<false>>(format);
    case SumKind::wide: break;
  }
  return blend_rows_between<ExactSum<true>>(format);
}

std::unique_ptr<RowStage> wide_pixel_stage(const ScalePlan& plan, size_t index, const Columns& columns) {
  return std::make_unique<WidePixelStage>(plan, index, columns);
}

}  // namespace pyacl::cpu::PYACL_TARGET::fixed
