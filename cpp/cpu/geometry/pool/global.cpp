#include "cpu/geometry/pool/geometries.h"
#include "cpu/geometry/pool/lines.h"
#include "cpu/geometry/pool/row_taps.h"

namespace pyacl::cpu::pool {
namespace {

constexpr int64_t kChunkVectors = 128;
constexpr int64_t kMostPlanes = 128;
// A few large planes are too few units for the threads.
constexpr int64_t kFewPlanes = 32, kLargePlaneBytes = 256 << 10;

int64_t plane_length(const PoolPlan& plan) { return plan.input.elements() / plan.input.outer; }

// A unit is a plane. Each is gathered to one vector; then those of many planes are halved together:
//   a0 a1 a2 a3 | b0 b1 b2 b3 | ...  ->  a01 a23 b01 b23 | ...  ->  a b c d
class GlobalKernel : public BoxKernel {
 public:
  GlobalKernel(const PoolPlan& plan, const Reduction& reduction) : plan_(plan), reduction_(reduction) {
    units = plan.input.outer;
    unit_nanoseconds = double(plane_length(plan) * reduction.total_size) / 50 + 1;
  }

  Box box(int64_t unit) const override { return {{unit, unit + 1}, {{{0, 1}, {0, 1}, {0, 1}}}, {0, 1}}; }

  void run(const Buffers& buffers, Range range) const override {
    const Reduction& r = reduction_;
    alignas(64) std::byte totals[2][(kMostPlanes + 3) * kWidestVector], counts[kMostPlanes * 8],
        reciprocals[kMostPlanes * 8];
    if (r.divisor) {
      const Divisor divisor = r.divisor(plane_length(plan_));
      fill(counts, kMostPlanes, divisor.count, r.total_size);
      fill(reciprocals, kMostPlanes, divisor.reciprocal, r.total_size);
    }
    const int64_t tap = 0;
    for (int64_t first = range.begin; first < range.end; first += kMostPlanes) {
      const int64_t planes = std::min(kMostPlanes, range.end - first), padded = round_up(planes, r.lanes);
      std::byte *from = totals[0], *to = totals[1];
      gather(buffers.input, {first, first + planes}, from);
      fill(from + planes * r.vector_bytes(), (padded - planes) * r.lanes, r.neutral, r.total_size);
      for (int64_t length = padded * r.lanes / 2; length >= padded; length /= 2, std::swap(from, to)) {
        r.fold_pairs({from, to, &tap, 1, length, r.neutral}, r.constants);
      }
      Sweep sweep{from, to, &tap, 1, padded, r.neutral};
      if (r.divisor) sweep.divisor = r.divisor(1);
      sweep.counts = counts;
      sweep.reciprocals = reciprocals;
      r.finish(sweep, r.constants);
      if (r.requantize) r.requantize(to, planes, r.constants);
      copy_lines(to, buffers.output.row<std::byte>(first, 0, 0), r.output_size,
                 {planes, r.output_size, buffers.output.outer_stride});
    }
  }

 private:
  void gather(const View& input, Range planes, std::byte* totals) const {
    const Reduction& r = reduction_;
    Tensor plane = plan_.input;
    plane.outer = 1;
    const bool is_dense = input.is_dense(plane);
    const int64_t length = plane.elements(), chunk = kChunkVectors * r.lanes;
    alignas(64) std::byte packed[2 * kChunkVectors * kWidestVector], earlier[kWidestVector];
    const int64_t most = length >= 2 * chunk ? 1 : is_dense ? planes.size() : 2 * chunk / length;
    for (int64_t outer = planes.begin, together; outer < planes.end;
         outer += together, totals += together * r.vector_bytes()) {
      together = std::min(most, planes.end - outer);
      // Short chunks keep the chains of roundings short. The last takes the remainder too.
      for (int64_t begin = 0, end; begin < length; begin = end) {
        end = length - begin < 2 * chunk ? length : begin + chunk;
        if (!is_dense) pack(input, {outer, outer + together}, {begin, end}, packed);
        Sweep sweep{is_dense ? input.row<std::byte>(outer, 0, 0) + begin * r.input_size : packed,
                    totals,
                    nullptr,
                    0,
                    end - begin,
                    r.neutral,
                    together,
                    is_dense ? input.outer_stride : length * r.input_size};
        if (begin > 0) {
          std::memcpy(earlier, totals, r.vector_bytes());
          sweep.carry = intptr_t(earlier) - intptr_t(totals);
        }
        if (plan_.input.bytes() >= kPrefetchFromBytes) sweep.ahead = 2048;
        r.gather_run(sweep, r.constants);
      }
    }
  }

  // Copies a range of each plane's elements from its rows.
  void pack(const View& input, Range planes, Range elements, std::byte* target) const {
    const int64_t width = plan_.input.size[kWidth], size = reduction_.input_size;
    RowCursor row(plan_.input, elements.begin / width);
    row.outer = planes.begin;
    for (int64_t x = elements.begin % width, left = elements.size(); left > 0;
         x = 0, row.advance(plan_.input)) {
      const int64_t count = std::min(left, width - x);
      copy_lines(row.in<std::byte>(input) + x * size, target, count * size,
                 {planes.size(), input.outer_stride, elements.size() * size});
      target += count * size;
      left -= count;
    }
  }

  const PoolPlan& plan_;
  Reduction reduction_;
};

bool fits(const PoolPlan& plan, const Reduction& reduction) {
  for (const WindowAxis& axis : plan.axes) {
    if (axis.outputs != 1 || axis.kernel != axis.size || axis.before != 0 || axis.interior().size() != 1)
      return false;
  }
  const int64_t length = plane_length(plan);
  const int64_t chain = kChunkVectors / 2 + length / (kChunkVectors * reduction.lanes) + 10;
  if (plan.input.outer < kFewPlanes && length * reduction.input_size > kLargePlaneBytes) return false;
  return plan.input.inner * reduction.lanes_per_element == 1 && length >= reduction.lanes &&
         chain <= reduction.longest_chain;
}

}  // namespace

std::unique_ptr<BoxKernel> global_kernel(const PoolPlan& plan, const Reduction& reduction) {
  return fits(plan, reduction) ? std::make_unique<GlobalKernel>(plan, reduction) : nullptr;
}

}  // namespace pyacl::cpu::pool
