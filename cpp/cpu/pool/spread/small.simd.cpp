// Variances of small windows, tap by tap, with vectors along the row.
#include "cpu/common/cast.h"
#include "cpu/common/row_chunks.h"
#include "cpu/kernels.h"
#include "cpu/pool/row_taps.h"
#include "cpu/pool/spread/moments.h"
#include "cpu/scale/real/elements.h"

namespace pyacl::cpu::PYACL_TARGET::spread {
namespace {

constexpr int64_t kMostTaps = 32, kMostConverted = 9, kMostRows = 6, kChunk = 2048;

// Neighbouring outputs, `Step` elements apart. With a step of 2 each tap stands for a pair.
template <class Real, int Step>
void write_run(const Real* const* taps, int64_t count, int64_t length, bool roots, Real* results) {
  using V = Vec<Real>;
  constexpr int lanes = kLanes<Real>;
  const V number = splat(Real(count * Step));
  const auto write = [&](auto together, int64_t at, const auto& read) PYACL_INLINED {
    constexpr int vectors = decltype(together)::value;
    Moments<V, false> totals[vectors];
    const auto add = [&](int64_t tap, auto is_first) PYACL_INLINED {
      PYACL_UNROLL
      for (int i = 0; i < vectors; ++i) {
        const V low = read(tap, (at + i * lanes) * Step),
                high = Step == 2 ? read(tap, (at + i * lanes) * Step + lanes) : low;
        const V values = Step == 2 ? every_second<0>(low, high) : low;
        is_first ? void(totals[i] = Elements<V, false>{}.of(values)) : totals[i].add(values);
        if constexpr (Step == 2) totals[i].add(every_second<1>(low, high));
      }
    };
    add(0, std::true_type{});
    for (int64_t tap = 1; tap < count; ++tap) add(tap, std::false_type{});
    PYACL_UNROLL
    for (int i = 0; i < vectors; ++i) {
      totals[i].count = number;
      const V variance = totals[i].variance(false), result = roots ? sqrt(variance) : variance;
      length >= lanes ? store(results + at + i * lanes, result)
                      : store_partial(results, result, length * sizeof(Real));
    }
  };
  const auto whole = [&](int64_t tap, int64_t at) PYACL_INLINED { return loaded_once(load(taps[tap] + at)); };
  constexpr std::integral_constant<int, 1> one;
  if (length < lanes) {
    return write(one, 0, [&](int64_t tap, int64_t at) {
      const int64_t left = length * Step - at;
      return left >= lanes ? whole(tap, at)
             : left > 0    ? load_partial<V>(taps[tap] + at, left * sizeof(Real))
                           : V{};
    });
  }
  int64_t at = 0;
  for (; at + 4 * lanes <= length; at += 4 * lanes) {
    prefetch_span<4 * Step * sizeof(V)>(taps[count - 1] + at * Step, tuning::kPrefetchFar);
    write(std::integral_constant<int, 4>{}, at, whole);
  }
  for (; at < length; at += lanes) write(one, std::min(at, length - lanes), whole);
}

bool has_pairs(const PoolPlan& plan) {
  const WindowAxis& width = plan.axes[kWidth];
  return plan.input.inner == 1 && width.kernel == 2 && width.stride == 2 && width.dilation == 1;
}

// A unit is a chunk of an output row.
template <class Real>
class SmallSpread : public Kernel {
  static constexpr DType kReal = real::kDTypeOf<Real>;

 public:
  explicit SmallSpread(const PoolPlan& plan)
      : plan_(plan),
        chunk_(std::max<int64_t>(kChunk / plan.input.inner, 1)),
        chunks_(plan.output, plan.output.size[kWidth], chunk_) {
    units = chunks_.units();
    unit_nanoseconds = chunks_.mean_length() * double(plan.input.inner) *
                       (2 + 0.3 * double(plan.window_taps())) / kLanes<Real>;
  }

  void run(const Buffers& buffers, Range range) const override {
    const WindowAxis& width = plan_.axes[kWidth];
    const int64_t inner = plan_.input.inner,
                  longest = round_up(((chunk_ - 1) * width.stride + width.span()) * inner, kLanes<Real>);
    Real* const results = reinterpret_cast<Real*>(scratch((kMostTaps + 2) * longest * sizeof(Real)));
    Real *const border = results + longest, *const staged = border + longest;
    if (plan_.border() == Border::constant)
      std::fill_n(border, longest, Real(plan_.border_value.as_double(plan_.input.dtype)));
    int64_t offsets[kMostTaps];
    pool::RowTaps rows{offsets};
    const Range interior = width.interior();
    chunks_.for_each(range, [&](const RowCursor& row, Range columns) {
      rows.locate(plan_, buffers.input, row.depth, row.height);
      for (int64_t x = columns.begin, pixels; x < columns.end; x += pixels) {
        const bool is_run =
            x >= interior.begin && x < interior.end && (width.stride == 1 || has_pairs(plan_));
        pixels = is_run ? std::min({columns.end - x, interior.end - x, chunk_}) : 1;
        const bool pairs = is_run && has_pairs(plan_);
        const Real* taps[kMostTaps];
        const int64_t count = list_taps(buffers.input.row<std::byte>(row.outer, 0, 0), rows, x, pixels, pairs,
                                        border, staged, taps);
        std::byte* const target = row.in<std::byte>(buffers.output) + x * inner * size_of(plan_.output.dtype);
        const bool is_direct = plan_.output.dtype == kReal;
        (pairs ? write_run<Real, 2> : write_run<Real, 1>)(taps, count, pixels * inner, plan_.roots,
                                                          is_direct ? reinterpret_cast<Real*>(target)
                                                                    : results);
        if (!is_direct)
          cast(kReal, reinterpret_cast<std::byte*>(results), plan_.output.dtype, target, pixels * inner);
      }
    });
  }

 private:
  // Those of the first of some outputs, as reals. A run's rows are converted once for all their taps.
  int64_t list_taps(const std::byte* image, const pool::RowTaps& rows, int64_t x, int64_t pixels, bool pairs,
                    const Real* border, Real* staged, const Real** taps) const {
    const WindowAxis& width = plan_.axes[kWidth];
    const int64_t inner = plan_.input.inner, size = size_of(plan_.input.dtype);
    const Window columns = width.reads(x);
    const auto reals = [&](int64_t row, int64_t column, int64_t count) {
      const std::byte* const elements = image + rows.offsets[row] + column * inner * size;
      if (plan_.input.dtype == kReal) return reinterpret_cast<const Real*>(elements);
      cast(plan_.input.dtype, elements, kReal, reinterpret_cast<std::byte*>(staged), count * inner);
      return static_cast<const Real*>(std::exchange(staged, staged + count * inner));
    };
    int64_t count = 0;
    for (int64_t row = 0; row < rows.count; ++row) {
      const Real* const run = pixels > 1 || pairs
                                  ? reals(row, columns.start, (pixels - 1) * width.stride + width.span())
                                  : nullptr;
      for (int64_t k = 0; k < columns.count; k += 1 + pairs)
        taps[count++] = run ? run + k * width.dilation * inner
                            : reals(row, width.source(columns.start + k * width.dilation), 1);
    }
    while (count * (1 + pairs) < rows.divisor * width.divisor(x)) taps[count++] = border;
    return count;
  }

  const PoolPlan& plan_;
  int64_t chunk_;
  RowChunks chunks_;
};

}  // namespace
}  // namespace pyacl::cpu::PYACL_TARGET::spread

pyacl::cpu::KernelPtr pyacl::cpu::PYACL_TARGET::small_spread(const PoolPlan& plan) {
  using namespace spread;
  if (plan.statistic != Statistic::spread || plan.nodata || !is_float(plan.output.dtype)) return nullptr;
  const WindowAxis& width = plan.axes[kWidth];
  const double rows = double(plan.axes[kDepth].kernel) * double(plan.axes[kHeight].kernel);
  const int64_t lanes = kVectorBytes / (plan.spreads_in_double() ? 8 : 4), inner = plan.input.inner;
  // The columns at the edges are taken a pixel at a time.
  const int64_t edges = width.outputs - (width.stride == 1 || has_pairs(plan) ? width.interior().size() : 0);
  const bool fills_vectors = inner >= 4 * lanes || plan.output.row_length() >= (3 + 2 * edges) * lanes;
  const bool converts = plan.input.dtype != (plan.spreads_in_double() ? DType::f64 : DType::f32);
  if (plan.kernel_taps() > (converts ? kMostConverted : kMostTaps) || rows > kMostRows || !fills_vectors ||
      std::max(width.span(), width.stride) * inner > 8 * kChunk)
    return nullptr;
  if (plan.spreads_in_double()) return std::make_unique<SmallSpread<double>>(plan);
  return std::make_unique<SmallSpread<float>>(plan);
}
