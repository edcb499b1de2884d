// A plane is lines of a few pixels. Chunks of lines join, then the chunks, then the pixels of a line:
//
//   chunk 0   rgb rgb       rgb rgb
//             rgb rgb   ->           ->   rgb rgb   ->   rgb
//   chunk 1   rgb rgb       rgb rgb
#include "cpu/pool/retry.h"
#include "cpu/pool/row_taps.h"

namespace pyacl::cpu::pool {
namespace {

constexpr int64_t kMostLineBytes = tuning::kL1Bytes, kMostPixels = 16;
constexpr int64_t kMostLines = 100, kMostChunks = 40;  // with kMostPixels, within any chain of roundings
constexpr int64_t kBatchBytes = tuning::kL1Bytes * 3 / 4, kMostBatch = 16;  // of planes that finish together

// The divisor of the width whose lines waste the fewest lanes.
int64_t pixels_per_line(const Tensor& input, const Reduction& r) {
  const int64_t group = 4 * r.lanes * (r.total_size >= 4 * r.input_size ? 4 : 1);
  const auto cost = [&](int64_t pixels) {
    const int64_t length = pixels * input.inner, groups = ceil_div(length, group);
    const double lines = double(input.elements() / input.outer / length);
    return (lines + 8) * (double(groups) + 0.25 * double(groups / 4 + __builtin_popcountll(groups % 4))) +
           2.0 * double(pixels * ceil_div(input.inner, group));
  };
  int64_t best = 1;
  for (int64_t pixels = 2; pixels <= kMostPixels; ++pixels) {
    if (input.size[kWidth] % pixels == 0 && (best * input.inner < r.lanes || cost(pixels) < cost(best)))
      best = pixels;
  }
  return best;
}

// A unit is a plane, or all of them if threads share out their chunks.
class GlobalChannelsKernel : public BoxKernel {
 public:
  GlobalChannelsKernel(const PoolPlan& plan, const Reduction& reduction)
      : plan_(plan),
        r_(reduction),
        plane_{plan.input.dtype, 1, plan.input.size, plan.input.inner},
        pixels_(pixels_per_line(plan.input, reduction)),
        length_(pixels_ * plane_.inner),
        lines_(plane_.elements() / length_),
        chunks_(ceil_div(lines_, kMostLines)),
        line_bytes_(length_ * r_.input_size),
        total_bytes_(round_up((length_ + r_.lanes) * r_.total_size, 64)),
        shares_(has_few_large_planes(plan) && chunks_ > 1) {
    units = shares_ ? 1 : plan.input.outer;
    unit_nanoseconds = double(plan.input.bytes()) / 50 / double(units) + 30;
    for (int64_t i = 0; i < kMostLines; ++i) dense_taps_[i] = i * line_bytes_;
    if (r_.divisor) divisor_ = r_.divisor(lines_ * pixels_);
  }

  bool fits() const {
    return length_ >= r_.lanes && line_bytes_ <= kMostLineBytes && chunks_ <= kMostChunks &&
           (chunks_ + 4) * total_bytes_ <= kScratchBudget / 2 &&
           kMostLines + kMostChunks + kMostPixels <= r_.longest_chain;
  }

  Box box(int64_t unit) const override {
    return {{unit, unit + 1}, {{{0, 1}, {0, 1}, {0, 1}}}, {0, plane_.inner}};
  }

  void run(const Buffers& buffers, Range range) const override {
    if (shares_) return run_in_shares(buffers);
    if (chunks_ == 1 && pixels_ == 1 && r_.direct && !r_.requantize) {
      const View& output = buffers.output;
      return chunk_loop(r_.direct, buffers.input, range, 0, output.row<std::byte>(range.begin, 0, 0),
                        output.outer_stride);
    }
    const int64_t plane_bytes = chunks_ * total_bytes_;
    const int64_t batch =
        std::min(std::clamp<int64_t>(kBatchBytes / plane_bytes, 1, kMostBatch), range.size());
    std::byte* const totals = scratch(batch * plane_bytes + finishing_bytes(batch));
    for (int64_t first = range.begin; first < range.end; first += batch) {
      const Range planes{first, std::min(first + batch, range.end)};
      for (int64_t chunk = 0; chunk < chunks_; ++chunk) reduce_chunk(buffers.input, planes, chunk, totals);
      finish(totals, totals + batch * plane_bytes, buffers.output, planes);
    }
  }

 private:
  void run_in_shares(const Buffers& buffers) const {
    const int64_t planes = plan_.input.outer, count = planes * chunks_;
    const std::unique_ptr<std::byte[]> totals(new std::byte[count * total_bytes_]);
    share_out(count, unit_nanoseconds, r_.retry_flags, [&](int64_t i) {
      const int64_t plane = i / chunks_;
      reduce_chunk(buffers.input, {plane, plane + 1}, i % chunks_, &totals[plane * chunks_ * total_bytes_]);
    });
    for (int64_t plane = 0; plane < planes; ++plane)
      finish(&totals[plane * chunks_ * total_bytes_], scratch(finishing_bytes(1)), buffers.output,
             {plane, plane + 1});
  }

  // Runs `loop` on a chunk of each of the planes.
  void chunk_loop(Reduction::Loop loop, const View& input, Range planes, int64_t chunk, std::byte* target,
                  int64_t target_step) const {
    const Range lines{lines_ * chunk / chunks_, lines_ * (chunk + 1) / chunks_};
    LoopArgs args{input.row<std::byte>(planes.begin, 0, 0),
                  target,
                  {dense_taps_, lines.size()},
                  length_,
                  r_.neutral,
                  {planes.size(), input.outer_stride, target_step}};
    int64_t taps[kMostLines];
    if (input.is_dense(plane_)) {
      args.source += lines.begin * line_bytes_;
    } else {
      const int64_t across = plane_.size[kWidth] / pixels_;
      for (int64_t i = 0; i < lines.size(); ++i) {
        const RowCursor row(plane_, (lines.begin + i) / across);
        taps[i] = row.in<std::byte>(input) - input.data + (lines.begin + i) % across * line_bytes_;
      }
      args.taps = taps;
    }
    if (plan_.input.bytes() >= tuning::kPrefetchManyFromBytes) {
      args.fresh_taps = lines.size();
      args.ahead = tuning::kPrefetchNearest;
    }
    args.divisor = divisor_;
    loop(args, r_.constants);
  }

  // `totals` has a line for each chunk of each of the planes.
  void reduce_chunk(const View& input, Range planes, int64_t chunk, std::byte* totals) const {
    std::byte* const first = totals + chunk * total_bytes_;
    chunk_loop(r_.reduce_input, input, planes, chunk, first, chunks_ * total_bytes_);
    // Where a pixel is narrower than a vector, these lanes are read too, and could raise a flag.
    for (int64_t i = 0; plane_.inner < r_.lanes && i < planes.size(); ++i)
      std::memset(first + i * chunks_ * total_bytes_ + length_ * r_.total_size, 0, r_.vector_bytes());
  }

  int64_t finishing_bytes(int64_t planes) const { return 2 * planes * total_bytes_; }

  void finish(const std::byte* totals, std::byte* joined, const View& output, Range planes) const {
    const int64_t channels = plane_.inner, spare = channels < r_.lanes ? r_.lanes : 0;
    std::byte* const results = joined + planes.size() * total_bytes_;
    int64_t taps[std::max(kMostChunks, kMostPixels)];
    LoopArgs args{totals,          joined,     {taps, chunks_},
                  length_ + spare, r_.neutral, {planes.size(), chunks_ * total_bytes_, total_bytes_}};
    for (int64_t i = 0; i < chunks_; ++i) taps[i] = i * total_bytes_;
    if (pixels_ > 1) {
      if (chunks_ > 1) {
        r_.reduce_totals(args, r_.constants);
        args.source = joined;
        args.source_step = total_bytes_;
      }
      args.tap_count = pixels_;
      for (int64_t i = 0; i < pixels_; ++i) taps[i] = i * channels * r_.total_size;
    }
    args.length = std::max<int64_t>(channels, r_.lanes);
    args.divisor = divisor_;
    std::byte* const first = output.row<std::byte>(planes.begin, 0, 0);
    args.target = spare ? results : first;
    args.target_step = spare ? total_bytes_ : output.outer_stride;
    r_.finish(args, r_.constants);
    if (spare)
      copy_lines(results, first, channels * r_.output_size,
                 {planes.size(), total_bytes_, output.outer_stride});
    for (int64_t i = 0; r_.requantize && i < planes.size(); ++i)
      r_.requantize(first + i * output.outer_stride, channels, r_.constants);
  }

  const PoolPlan& plan_;
  Reduction r_;
  Tensor plane_;
  int64_t pixels_, length_;  // of a line, in pixels and in elements
  int64_t lines_, chunks_;   // of a plane
  int64_t line_bytes_, total_bytes_;
  bool shares_;
  int64_t dense_taps_[kMostLines];
  Divisor divisor_{};
};

}  // namespace

std::unique_ptr<BoxKernel> global_channels_kernel(const PoolPlan& plan, const Reduction& reduction) {
  if (!pools_planes(plan) || plan.input.inner < tuning::kGlobalChannelsFrom ||
      reduction.lanes_per_element > 1)
    return nullptr;
  auto kernel = std::make_unique<GlobalChannelsKernel>(plan, reduction);
  return kernel->fits() ? std::move(kernel) : nullptr;
}

}  // namespace pyacl::cpu::pool
