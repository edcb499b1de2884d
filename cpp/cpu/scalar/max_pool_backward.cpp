// A maximum's gradient as a scatter, which takes one step for each window, however large. A unit is a band of
// the output: some positions that follow one another. It takes the windows that reach it in their order.
#include "cpu/kernels.h"
#include "cpu/select.h"

namespace pyacl::cpu::scalar {
namespace {

constexpr int64_t kBandBytes = tuning::kL2Bytes / 2;  // of the sums that a unit scatters into

template <class Real, class Mark>
class Scatter : public Kernel {
  static constexpr DType kReal = sizeof(Real) == 4 ? DType::f32 : DType::f64;

 public:
  explicit Scatter(const MaxBackwardPlan& plan) : plan_(plan) {
    const PerAxis<int64_t>& size = plan.output.size;
    int64_t room = std::max<int64_t>(kBandBytes / (plan.output.inner * sizeof(Real)), 1);
    units = plan.output.outer;
    for (const int axis : {kWidth, kHeight, kDepth}) {
      band_[axis] = std::clamp<int64_t>(room, 1, size[axis]);
      room /= size[axis];
      units *= ceil_div(size[axis], band_[axis]);
    }
    unit_nanoseconds = (double(plan.input.elements()) + 0.1 * double(plan.output.elements())) / double(units);
    const PerAxis<int64_t>& steps = plan.index_steps;
    for (int64_t mark = 0; mark < 256; ++mark)
      distances_[mark] =
          (mark / steps[kDepth] * size[kHeight] + mark % steps[kDepth] / steps[kHeight]) * size[kWidth] +
          mark % steps[kHeight];
    for (int64_t x = 0; x < plan.input.size[kWidth]; ++x)
      starts_.push_back(int32_t(plan.axes[kWidth].inside(x).start));
  }

  int64_t table_bytes() const override { return int64_t(starts_.size() * sizeof starts_[0]); }

  void run(const Buffers& buffers, Range range) const override {
    for (int64_t unit = range.begin; unit < range.end; ++unit) {
      PerAxis<Range> band;
      int64_t outer = unit;
      for (const int axis : {kWidth, kHeight, kDepth}) {
        const int64_t size = plan_.output.size[axis], bands = ceil_div(size, band_[axis]),
                      begin = outer % bands * band_[axis];
        band[axis] = {begin, std::min(begin + band_[axis], size)};
        outer /= bands;
      }
      run_band(buffers, outer, band);
    }
  }

 private:
  int64_t position_of(int64_t depth, int64_t height) const {
    return (depth * plan_.output.size[kHeight] + height) * plan_.output.size[kWidth];
  }

  void run_band(const Buffers& buffers, int64_t outer, const PerAxis<Range>& band) const {
    const DType dtype = plan_.input.dtype;
    const int64_t inner = plan_.input.inner, size = size_of(dtype), length = band[kWidth].size() * inner;
    const int64_t positions = band[kDepth].size() * band[kHeight].size() * band[kWidth].size();
    const int64_t origin = position_of(band[kDepth].begin, band[kHeight].begin) + band[kWidth].begin;
    const Range slices = plan_.axes[kDepth].covering(band[kDepth]),
                rows = plan_.axes[kHeight].covering(band[kHeight]),
                columns = plan_.axes[kWidth].covering(band[kWidth]);
    const auto target = [&](int64_t depth, int64_t height) {
      return buffers.output.row<std::byte>(outer, depth, height) + band[kWidth].begin * inner * size;
    };
    const bool is_dense = buffers.output.is_dense(plan_.output), is_in_place = is_dense && dtype == kReal;
    Real* const line = reinterpret_cast<Real*>(
        scratch(is_in_place ? 0 : (columns.size() + positions) * inner * sizeof(Real)));
    Real* const sums = is_in_place ? reinterpret_cast<Real*>(target(band[kDepth].begin, band[kHeight].begin))
                                   : line + columns.size() * inner;
    std::fill_n(sums, positions * inner, Real{});

    for (int64_t z = slices.begin; z < slices.end; ++z) {
      for (int64_t y = rows.begin; y < rows.end; ++y) {
        const std::byte* values = buffers.input.row<std::byte>(outer, z, y) + columns.begin * inner * size;
        if (dtype != kReal)
          cast_(dtype, values, kReal, reinterpret_cast<std::byte*>(line), columns.size() * inner);
        const int64_t depth = plan_.axes[kDepth].inside(z).start,
                      height = plan_.axes[kHeight].inside(y).start;
        const Row row{dtype == kReal ? reinterpret_cast<const Real*>(values) : line,
                      buffers.indices.row<Mark>(outer, z, y) + columns.begin * inner,
                      depth * plan_.index_steps[kDepth] + height * plan_.index_steps[kHeight],
                      (sizeof(Mark) == 1 ? position_of(depth, height) : 0) - origin};
        inner == 1 ? add_row<1>(row, columns, sums, positions) : add_row<0>(row, columns, sums, positions);
      }
    }

    const int64_t chunks = is_in_place ? 0 : is_dense ? 1 : positions / band[kWidth].size();
    for (int64_t i = 0; i < chunks; ++i)
      cast_(kReal, reinterpret_cast<const std::byte*>(sums + i * length), dtype,
            target(band[kDepth].begin + i / band[kHeight].size(),
                   band[kHeight].begin + i % band[kHeight].size()),
            positions * inner / chunks);
  }

  struct Row {
    const Real* values;
    const Mark* marks;
    int64_t first_mark,
        first_position;  // of column 0 in its windows' first row. A position counts from the band
  };

  template <int Inner>
  void add_row(Row row, Range columns, Real* sums, int64_t positions) const {
    const int64_t inner = Inner ? Inner : plan_.input.inner;
    const int32_t* const starts = starts_.data();
    for (int64_t x = columns.begin; x < columns.end; ++x) {
      const int64_t start = starts[x];
      for (int64_t channel = 0; channel < inner; ++channel) {
        const Mark mark = *row.marks++;
        const auto position =
            uint64_t(row.first_position) +
            uint64_t(sizeof(Mark) == 1 ? start + distances_[uint8_t(mark - row.first_mark - start)] : mark);
        const Real value = *row.values++;
        if (position < uint64_t(positions)) sums[position * inner + channel] += value;
      }
    }
  }

  const MaxBackwardPlan& plan_;
  PerAxis<int64_t> band_;
  std::vector<int32_t> starts_;  // of the windows along the width
  int64_t distances_[256];       // from a window's first position, by the distance of the marks
  decltype(ByteLoops::cast) cast_ = cpu::byte_loops().cast;
};

template <class Real>
KernelPtr configure_in(const MaxBackwardPlan& plan) {
  if (plan.index_dtype == DType::u8) return std::make_unique<Scatter<Real, uint8_t>>(plan);
  return std::make_unique<Scatter<Real, int64_t>>(plan);
}

}  // namespace

KernelPtr max_pool_backward(const MaxBackwardPlan& plan) {
  return plan.input.dtype == DType::f64 ? configure_in<double>(plan) : configure_in<float>(plan);
}

}  // namespace pyacl::cpu::scalar
