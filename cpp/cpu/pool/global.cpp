#include "cpu/common/lines.h"
#include "cpu/pool/geometries.h"
#include "cpu/pool/row_taps.h"

namespace pyacl::cpu::pool {
namespace {

constexpr int64_t kChunkVectors = 128;  // of a run that one loop sums
constexpr int64_t kMostPlanes = 128;    // that finish together

// Blocks of a signal, which are to their row what planes are to an array.
bool pools_blocks(const PoolPlan& plan) {
  const auto& [depth, height, width] = plan.axes;
  return is_untouched(depth) && is_untouched(height) && width.dilation == 1 && width.kernel <= width.stride &&
         width.interior().size() == width.outputs;
}

// A unit is a plane. Each is reduced to one vector; then those of many planes are halved together:
//   a0 a1 a2 a3 | b0 b1 b2 b3 | ...  ->  a01 a23 b01 b23 | ...  ->  a b c d
class GlobalKernel : public BoxKernel {
 public:
  GlobalKernel(const PoolPlan& plan, const Reduction& reduction)
      : plan_(plan), reduction_(reduction), plane_{plan.input.dtype, 1, {}, 1} {
    for (int axis = 0; axis < 3; ++axis) plane_.size[axis] = plan.axes[axis].kernel;
    units = plan.output.elements();
    unit_nanoseconds = double(plane_.elements() * reduction.total_size) / 50 + 1;
  }

  Box box(int64_t unit) const override {
    const int64_t width = plan_.output.size[kWidth], x = unit % width;
    const RowCursor row(plan_.output, unit / width);
    return {{row.outer, row.outer + 1},
            {{{row.depth, row.depth + 1}, {row.height, row.height + 1}, {x, x + 1}}},
            {0, 1}};
  }

  void run(const Buffers& buffers, Range range) const override {
    if (pools_planes(plan_)) return run_planes(buffers.input, buffers.output, range);
    const WindowAxis& width = plan_.axes[kWidth];
    const int64_t size = reduction_.input_size;
    RowCursor row(plan_.output, range.begin / width.outputs);
    for (int64_t x = range.begin % width.outputs, left = range.size(); left > 0;
         x = 0, row.advance(plan_.output)) {
      const int64_t count = std::min(left, width.outputs - x);
      run_planes({row.in<std::byte>(buffers.input) - width.before * size, width.stride * size},
                 {row.in<std::byte>(buffers.output), reduction_.output_size}, {x, x + count});
      left -= count;
    }
  }

 private:
  void run_planes(const View& input, const View& output, Range range) const {
    const Reduction& r = reduction_;
    alignas(64) std::byte totals[2][(kMostPlanes + 3) * kWidestVector];
    for (int64_t first = range.begin; first < range.end; first += kMostPlanes) {
      const int64_t planes = std::min(kMostPlanes, range.end - first), padded = round_up(planes, r.lanes);
      std::byte *from = totals[0], *to = totals[1];
      reduce_planes(input, {first, first + planes}, from);
      fill(from + planes * r.vector_bytes(), (padded - planes) * r.lanes, r.neutral, r.total_size);
      for (int64_t length = padded * r.lanes / 2; length >= padded; length /= 2, std::swap(from, to)) {
        r.reduce_total_pairs({from, to, kOneTap, length, r.neutral}, r.constants);
      }
      LoopArgs args{from, to, kOneTap, padded, r.neutral};
      if (r.divisor) args.divisor = r.divisor(plane_.elements());
      r.finish(args, r.constants);
      if (r.requantize) r.requantize(to, planes, r.constants);
      copy_lines(to, output.row<std::byte>(first, 0, 0), r.output_size,
                 {planes, r.output_size, output.outer_stride});
    }
  }

  void reduce_planes(const View& input, Range planes, std::byte* totals) const {
    const Reduction& r = reduction_;
    const bool is_dense = input.is_dense(plane_);
    const int64_t length = plane_.elements(), chunk = kChunkVectors * r.lanes;
    alignas(64) std::byte packed[2 * kChunkVectors * kWidestVector], earlier[kWidestVector];
    const int64_t most = length >= 2 * chunk ? 1 : is_dense ? planes.size() : 2 * chunk / length;
    for (int64_t outer = planes.begin, together; outer < planes.end;
         outer += together, totals += together * r.vector_bytes()) {
      together = std::min(most, planes.end - outer);
      // Short chunks keep the chains of roundings short. The last takes the remainder too.
      for (int64_t begin = 0, end; begin < length; begin = end) {
        end = length - begin < 2 * chunk ? length : begin + chunk;
        if (!is_dense) pack(input, {outer, outer + together}, {begin, end}, packed);
        LoopArgs args{is_dense ? input.row<std::byte>(outer, 0, 0) + begin * r.input_size : packed,
                      totals,
                      kNoTaps,
                      end - begin,
                      r.neutral,
                      {together, is_dense ? input.outer_stride : length * r.input_size, 0}};
        if (begin > 0) {
          std::memcpy(earlier, totals, r.vector_bytes());
          args.carry = intptr_t(earlier) - intptr_t(totals);
        }
        if (plan_.input.bytes() >= tuning::kPrefetchFromBytes) args.ahead = tuning::kPrefetchFar;
        r.reduce_run(args, r.constants);
      }
    }
  }

  // Copies a range of each plane's elements from its rows.
  void pack(const View& input, Range planes, Range elements, std::byte* target) const {
    const int64_t width = plane_.size[kWidth], size = reduction_.input_size;
    RowCursor row(plane_, elements.begin / width);
    row.outer = planes.begin;
    for (int64_t x = elements.begin % width, left = elements.size(); left > 0; x = 0, row.advance(plane_)) {
      const int64_t count = std::min(left, width - x);
      copy_lines(row.in<std::byte>(input) + x * size, target, count * size,
                 {planes.size(), input.outer_stride, elements.size() * size});
      target += count * size;
      left -= count;
    }
  }

  const PoolPlan& plan_;
  Reduction reduction_;
  Tensor plane_;
};

bool fits(const PoolPlan& plan, const Reduction& reduction) {
  if (!pools_planes(plan) && !(pools_blocks(plan) && plan.output.size[kWidth] >= reduction.lanes))
    return false;
  const int64_t length = plan.window_taps();
  const int64_t chain = kChunkVectors / 2 + length / (kChunkVectors * reduction.lanes) + 10;
  if (has_few_large_planes(plan)) return false;
  return plan.input.inner * reduction.lanes_per_element == 1 && length >= reduction.lanes &&
         chain <= reduction.longest_chain;
}

}  // namespace

std::unique_ptr<BoxKernel> global_kernel(const PoolPlan& plan, const Reduction& reduction) {
  return fits(plan, reduction) ? std::make_unique<GlobalKernel>(plan, reduction) : nullptr;
}

}  // namespace pyacl::cpu::pool
