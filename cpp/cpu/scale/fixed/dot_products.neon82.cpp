// Sums of many rows of bytes by Armv8.2's dot product, which takes four taps at once and has two pipelines
// where smlal has one. A chunk of the rows that several outputs read is zipped once, four rows at a time:
//
//   a0 a1 a2 ...
//   b0 b1 b2 ...   ->   a0 b0 c0 d0  a1 b1 c1 d1  a2 b2 c2 d2 ...
//   c0 c1 c2 ...
//   d0 d1 d2 ...
#include "cpu/scale/fixed/stages.h"
#include "cpu/scale/fixed/sums.h"

namespace pyacl::cpu::PYACL_TARGET::fixed {
namespace {

constexpr int kBlock = 2 * kVectorBytes;  // the columns that are summed together
constexpr int kMostOutputs = 8, kMostQuads = 128, kUsualQuads = 16;
constexpr int64_t kZippedBytes = 16 << 10;
static_assert(kMostQuads * 4 * kBlock <= kZippedBytes);

struct QuadWeights {
  int8_t high[4], low[4];
};

// Outputs that share their zipped rows.
struct Group {
  struct Output {
    Ints starts[4];  // high twice and low twice. Loading them is cheaper than copying registers
    int first_quad;
    const QuadWeights *begin, *end;
  };

  int64_t first_tap, end_tap, count = 0;
  Output outputs[kMostOutputs];
  QuadWeights weights[kMostQuads + kMostOutputs * kUsualQuads];

  // As many of `range` as go together.
  Group(const WeightTable& table, Range range) : first_tap(INT64_MAX), end_tap(0) {
    for (; count < std::min<int64_t>(range.size(), kMostOutputs); ++count) {
      const uint32_t* cells = table.cells(range.begin + count);
      const int64_t first = std::min<int64_t>(first_tap, cells[kFirstTap]),
                    end = std::max<int64_t>(end_tap, cells[kFirstTap] + 2 * cells[kPairs]);
      if (count > 0 && end - first > 4 * kUsualQuads) break;
      first_tap = first;
      end_tap = end;
    }
    QuadWeights* next = weights;
    for (int64_t i = 0; i < count; ++i) {
      const uint32_t* cells = table.cells(range.begin + i);
      const int offset = int(cells[kFirstTap] - first_tap), lead = offset % 4;
      int taps = 2 * int(cells[kPairs]);
      const auto byte = [&](int tap, int part) {
        return int8_t(cells[kWeights + tap / 2 * 2 + part] >> tap % 2 * 8);
      };
      if (byte(taps - 1, 0) == 0 && byte(taps - 1, 1) == 0) --taps;
      const int quads = (lead + taps + 3) / 4;
      std::fill_n(next, quads, QuadWeights{});
      for (int tap = 0, at = lead; tap < taps; ++tap, ++at) {
        next[at / 4].high[at % 4] = byte(tap, 0);
        next[at / 4].low[at % 4] = byte(tap, 1);
      }
      const Ints high = splat(int32_t(cells[kHighStart])), low = splat(int32_t(cells[kLowStart]));
      outputs[i] = {{high, high, low, low}, offset / 4, next, next + quads};
      next += quads;
    }
  }

  int64_t quads() const { return ceil_div(end_tap - first_tap, 4); }
};

// `zipped` has each block's quads one after the other. Pixels become signed.
template <bool IsSigned>
PYACL_INLINE void zip_quad(const intptr_t (&rows)[4], int64_t at, int64_t blocks, int64_t ahead,
                           Bytes* zipped, int64_t block_step) {
  for (; blocks > 0; --blocks, at += kBlock, zipped += block_step) {
    Bytes v[2][4];
    PYACL_UNROLL
    for (int i = 0; i < 4; ++i) {
      const uint8_t* const row = in_register(reinterpret_cast<const uint8_t*>(rows[i] + at));
      prefetch(row, ahead);
      PYACL_UNROLL
      for (int half = 0; half < 2; ++half)
        v[half][i] = load(row + half * kVectorBytes) ^ uint8_t(IsSigned ? 0 : 0x80);
    }
    PYACL_UNROLL
    for (int half = 0; half < 2; ++half) {
      const auto& [a, b, c, d] = v[half];
      const Words pairs[2][2] = {{Words(zip<0>(a, b)), Words(zip<0>(c, d))},
                                 {Words(zip<1>(a, b)), Words(zip<1>(c, d))}};
      PYACL_UNROLL
      for (int i = 0; i < 2; ++i) {
        zipped[4 * half + 2 * i] = Bytes(zip<0>(pairs[i][0], pairs[i][1]));
        zipped[4 * half + 2 * i + 1] = Bytes(zip<1>(pairs[i][0], pairs[i][1]));
      }
    }
  }
}

// The low halves of the 32-bit sums are those of SplitSum.
PYACL_INLINE void sum_block(const Group::Output& output, const Bytes* zipped, const SumFormat& format,
                            uint8_t* target) {
  Ints high[8], low[8];
  PYACL_UNROLL
  for (int j = 0; j < 8; j += 2) {
    const Ints* starts = reloading(output.starts);
    high[j] = starts[0];
    high[j + 1] = starts[1];
    low[j] = starts[2];
    low[j + 1] = starts[3];
  }
  const QuadWeights* quad = output.begin;
  do {
    const auto weights = load_as<Vec<int8_t, 8>>(quad);
    PYACL_UNROLL
    for (int j = 0; j < 8; ++j) {
      high[j] = dot_quads<0>(high[j], zipped[j], weights);
      low[j] = dot_quads<1>(low[j], zipped[j], weights);
    }
    zipped += 8;
  } while (++quad != output.end);
  Words totals[4];
  PYACL_UNROLL
  for (int j = 0; j < 4; ++j) {
    const auto halves = [&](const Ints* sums) PYACL_INLINED {
      return every_second<0>(Words(sums[2 * j]), Words(sums[2 * j + 1]));
    };
    totals[j] = SplitSum<true>{halves(high), halves(low)}.total(format);
  }
  if (format.writes_bytes) {
    store(target, pack_totals(totals[0], totals[1], format));
    store(target + kVectorBytes, pack_totals(totals[2], totals[3], format));
  } else {
    PYACL_UNROLL
    for (int j = 0; j < 4; ++j) store(target + j * kVectorBytes, totals[j]);
  }
}

template <bool IsSigned>
void dot_row(const Group& group, const SumFormat format, const Blending& blending, int64_t row,
             Rows targets) {
  Bytes zipped[kZippedBytes / kVectorBytes];
  const int64_t quads = group.quads(),
                chunk = std::min<int64_t>(kZippedBytes / (4 * quads * kBlock), 16) * kBlock;
  const int64_t length = blending.length, target_bytes = format.target_bytes();
  const Rows sources = blending.sources.starts.shifted(blending.sources.places[row]);
  for (int64_t next = 0; next < length;) {
    const int64_t at = std::min(next, length - kBlock), blocks = std::min(chunk, length - at) / kBlock;
    for (int64_t quad = 0; quad < quads; ++quad) {
      intptr_t rows[4];
      PYACL_UNROLL
      for (int i = 0; i < 4; ++i) {
        const int64_t tap = std::min(group.first_tap + 4 * quad + i, group.end_tap - 1);
        rows[i] = sources.address(blending.origin + tap * blending.step);
      }
      zip_quad<IsSigned>(rows, at, blocks, chunk, zipped + 8 * quad, 8 * quads);
    }
    for (int64_t i = 0; i < group.count; ++i) {
      const Group::Output& output = group.outputs[i];
      const Bytes* from = zipped + 8 * output.first_quad;
      uint8_t* to = targets[i] + at * target_bytes;
      for (int64_t left = blocks; left > 0; --left, from += 8 * quads, to += kBlock * target_bytes)
        sum_block(output, from, format, to);
    }
    next = at + blocks * kBlock;
  }
}

}  // namespace

bool dot_products_pay(const WeightTable& table, Range outputs, const Blending& blending) {
  return table.pairs() >= (outputs.size() >= 4 ? 3 : 4) && 2 * table.pairs() <= 4 * (kMostQuads - 1) &&
         blending.length >= kBlock && blending.length * blending.rows >= 16 * kBlock;
}

void dot_rows(const WeightTable& table, Range outputs, const Blending& blending, bool reads_int8) {
  for (int64_t done = 0; done < outputs.size();) {
    const Group group(table, {outputs.begin + done, outputs.end});
    for (int64_t row = 0; row < blending.rows; ++row) {
      const Rows targets = blending.targets.starts.from(done).shifted(blending.targets.places[row]);
      (reads_int8 ? dot_row<true> : dot_row<false>)(group, table.format(), blending, row, targets);
    }
    done += group.count;
  }
}

}  // namespace pyacl::cpu::PYACL_TARGET::fixed
