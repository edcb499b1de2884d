#include "cpu/preprocess/preprocess.h"

#include <algorithm>

#include "cpu/preprocess/pipeline.h"
#include "cpu/runtime/thread_pool.h"

namespace pyacl::cpu {
namespace {

// Fills the start of the first row by doubling, and copies that to the rest.
void fill(const PreprocessPlan& batch, const View& canvas, Range rows, Range columns) {
  if (rows.size() <= 0 || columns.size() <= 0) return;
  const Tensor& output = batch.output;
  const int64_t element = size_of(output.dtype), bytes = columns.size() * output.inner * element;
  for (int64_t plane = 0; plane < output.outer; ++plane) {
    std::byte* first = canvas.row<std::byte>(plane, 0, rows.begin) + columns.begin * output.inner * element;
    for (int64_t channel = 0; channel < output.inner; ++channel)
      std::memcpy(first + channel * element, &batch.channels[plane + channel].border.bits, element);
    for (int64_t done = output.inner * element; done < bytes; done *= 2)
      std::memcpy(first + done, first, std::min(done, bytes - done));
    for (int64_t row = 1; row < rows.size(); ++row)
      std::memcpy(first + row * canvas.row_stride, first, bytes);
  }
}

// The part of `whole` that falls to `strips` out of `count`.
Range share(Range whole, Range strips, int64_t count) {
  return {whole.begin + whole.size() * strips.begin / count, whole.begin + whole.size() * strips.end / count};
}

}  // namespace

ImageKernel::ImageKernel(const PreprocessPlan& batch, const ImageForm& form, ImagePlan image)
    : batch_(batch.for_channels_at(form.first_channel, form.channel_step)),
      covered_(image.canvas),
      pipelines_(ImagePipeline::cut(batch_, form, std::move(image))) {
  double nanoseconds = 0.1 * double(batch.output.bytes());
  for (const auto& pipeline : pipelines_) {
    units = std::max(units, pipeline->strips());
    nanoseconds += pipeline->nanoseconds();
  }
  unit_nanoseconds = nanoseconds / double(units);
}

ImageKernel::~ImageKernel() = default;

void ImageKernel::run(const Image& image, const View& canvas, Range strips) const {
  for (int64_t strip = strips.begin; strip < strips.end; ++strip) {
    for (const auto& pipeline : pipelines_) pipeline->run(image, canvas, strip);
    fill_margins(canvas, {strip, strip + 1});
  }
}

Range ImageKernel::rows_read(Range strips) const {
  Range hull{INT64_MAX, -INT64_MAX};
  for (const auto& pipeline : pipelines_)
    if (const Range rows = pipeline->rows_read(strips); rows.size() > 0)
      hull = {std::min(hull.begin, rows.begin), std::max(hull.end, rows.end)};
  return hull;
}

void ImageKernel::fill_margins(const View& canvas, Range strips) const {
  const int64_t height = batch_.output.size[kHeight], width = batch_.output.size[kWidth];
  const Range beside = share(covered_[kHeight], strips, units);
  fill(batch_, canvas, beside, {0, covered_[kWidth].begin});
  fill(batch_, canvas, beside, {covered_[kWidth].end, width});
  fill(batch_, canvas, share({0, covered_[kHeight].begin}, strips, units), {0, width});
  fill(batch_, canvas, share({covered_[kHeight].end, height}, strips, units), {0, width});
}

int64_t ImageKernel::table_bytes() const {
  int64_t bytes = 0;
  for (const auto& pipeline : pipelines_) bytes += pipeline->table_bytes();
  return bytes;
}

void run(const std::vector<ImageRun>& images) {
  std::vector<int64_t> starts{0};
  double nanoseconds = 0;
  for (const ImageRun& image : images) {
    starts.push_back(starts.back() + image.strips.size());
    nanoseconds += double(image.strips.size()) * image.kernel->unit_nanoseconds;
  }
  if (images.empty()) return;
  parallel_for(starts.back(), nanoseconds / double(starts.back()), [&](Range strips) {
    size_t index = std::upper_bound(starts.begin(), starts.end(), strips.begin) - starts.begin() - 1;
    for (; starts[index] < strips.end; ++index) {
      const ImageRun& each = images[index];
      const int64_t shift = each.strips.begin - starts[index];
      each.kernel->run(
          *each.image, each.canvas,
          {std::max(strips.begin, starts[index]) + shift, std::min(strips.end, starts[index + 1]) + shift});
    }
  });
}

}  // namespace pyacl::cpu
