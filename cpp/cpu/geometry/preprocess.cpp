#include "cpu/geometry/preprocess.h"

#include <algorithm>

#include "cpu/kernel_table.h"
#include "cpu/runtime/thread_pool.h"

namespace pyacl::cpu {
namespace {

// A strip should stay in the level-2 cache, and with the scale's own scratch within the budget.
constexpr int64_t kStripBytes = 48 << 10, kMaxStripBytes = 768 << 10;

// The view whose first element is that of `view` at (row, column).
View moved(View view, const Tensor& tensor, int64_t row, int64_t column) {
  view.data += row * view.row_stride + column * tensor.inner * size_of(tensor.dtype);
  return view;
}

ImagePlan columns_of(const ImagePlan& image, Range columns) {
  const Tensor& scaled = image.scale.output;
  Part<ScalePlan> part =
      image.scale.part({1, {Range{0, 1}, {0, scaled.size[kHeight]}, columns}, scaled.inner});
  ImagePlan result{std::move(part.plan), image.source, image.canvas};
  const auto within = [](Range whole, Range inner) {
    return Range{whole.begin + inner.begin, whole.begin + inner.end};
  };
  for (int axis : {kHeight, kWidth})
    result.source[axis] = within(image.source[axis], part.sources[axis].front());
  result.canvas[kWidth] = within(image.canvas[kWidth], columns);
  return result;
}

// Fills the start of the first row by doubling, and copies that to the rest.
void fill(const PreprocessPlan& batch, const View& canvas, Range rows, Range columns) {
  if (rows.size() <= 0 || columns.size() <= 0) return;
  const Tensor& output = batch.output;
  const View corner = moved(canvas, output, rows.begin, columns.begin);
  const int64_t element = size_of(output.dtype), bytes = columns.size() * output.inner * element;
  for (int64_t plane = 0; plane < output.outer; ++plane) {
    std::byte* first = corner.row<std::byte>(plane, 0, 0);
    for (int64_t channel = 0; channel < output.inner; ++channel)
      std::memcpy(first + channel * element, &batch.channels[plane + channel].border.bits, element);
    for (int64_t done = output.inner * element; done < bytes; done *= 2)
      std::memcpy(first + done, first, std::min(done, bytes - done));
    for (int64_t row = 1; row < rows.size(); ++row)
      std::memcpy(corner.row<std::byte>(plane, 0, row), first, bytes);
  }
}

// The part of `whole` that falls to `strips` out of `count`.
Range share(Range whole, Range strips, int64_t count) {
  return {whole.begin + whole.size() * strips.begin / count, whole.begin + whole.size() * strips.end / count};
}

}  // namespace

ImageKernel::ImageKernel(const PreprocessPlan& batch, ImagePlan image, int64_t planes)
    : covered_(image.canvas) {
  add_panels(batch, std::move(image), planes);
  double nanoseconds = 0.1 * double(batch.output.bytes());
  for (const auto& panel : panels_) {
    units = std::max(units, ceil_div(covered_[kHeight].size(), panel->strip_rows));
    nanoseconds += double(planes * panel->scale_kernel->units) * panel->scale_kernel->unit_nanoseconds;
  }
  unit_nanoseconds = nanoseconds / double(units);
  name = panels_.front()->conversion_kernel->name;
}

void ImageKernel::add_panels(const PreprocessPlan& batch, ImagePlan image, int64_t planes) {
  auto panel = std::make_unique<Panel>(Panel{std::move(image), {{}, batch}, {}, {}, 0});
  Tensor scaled = panel->image.scale.output;
  scaled.outer = planes;
  panel->scale_kernel = configure(panel->image.scale);
  const int64_t unit_rows = std::min(panel->scale_kernel->rows_per_unit, scaled.size[kHeight]);
  const int64_t unit_bytes = planes * unit_rows * scaled.row_bytes(), width = scaled.size[kWidth];
  if (unit_bytes > kMaxStripBytes && width > 1) {
    const int64_t step = ceil_div(width, ceil_div(unit_bytes, kMaxStripBytes));
    for (int64_t begin = 0; begin < width; begin += step)
      add_panels(batch, columns_of(panel->image, {begin, std::min(begin + step, width)}), planes);
    return;
  }
  panel->strip_rows = unit_rows * std::max<int64_t>(1, kStripBytes / unit_bytes);
  panel->conversion.input = scaled;
  panel->conversion.output = batch.output;
  panel->conversion.output.size = scaled.size;
  panel->conversion_kernel = configure(panel->conversion);
  panels_.push_back(std::move(panel));
}

void ImageKernel::run(const Buffers& buffers, Range strips) const {
  for (int64_t strip = strips.begin; strip < strips.end; ++strip) {
    for (const auto& panel : panels_) run_strip(*panel, buffers, strip);
    fill_margins(buffers.output, {strip, strip + 1});
  }
}

void ImageKernel::run_strip(const Panel& panel, const Buffers& buffers, int64_t strip) {
  const ImagePlan& image = panel.image;
  const Tensor& scaled = panel.conversion.input;
  const Range rows{strip * panel.strip_rows, std::min((strip + 1) * panel.strip_rows, scaled.size[kHeight])};
  if (rows.size() <= 0) return;

  // Both kernels address the whole scaled image, of which only `rows` exist.
  const int64_t plane_bytes = scaled.row_bytes(), row_bytes = scaled.outer * plane_bytes;
  const int64_t slack = ConversionPlan::kSlackPixels * row_bytes / scaled.size[kWidth];
  const View held{scratch(rows.size() * row_bytes + slack, ScratchSlot::caller), plane_bytes, 0, row_bytes};
  const View whole = moved(held, scaled, -rows.begin, 0);

  const int64_t unit_rows = panel.scale_kernel->rows_per_unit;
  Buffers plane{
      moved(buffers.input, scaled, image.source[kHeight].begin, image.source[kWidth].begin), whole, {}};
  for (int64_t index = 0; index < scaled.outer; ++index) {
    panel.scale_kernel->run(plane, {rows.begin / unit_rows, ceil_div(rows.end, unit_rows)});
    plane.input.data += plane.input.outer_stride;
    plane.output.data += plane_bytes;
  }
  const View canvas =
      moved(buffers.output, panel.conversion.output, image.canvas[kHeight].begin, image.canvas[kWidth].begin);
  panel.conversion_kernel->run({whole, canvas, {}}, rows);
}

void ImageKernel::fill_margins(const View& canvas, Range strips) const {
  const PreprocessPlan& batch = panels_.front()->conversion.batch;
  const int64_t height = batch.output.size[kHeight], width = batch.output.size[kWidth];
  const Range beside = share(covered_[kHeight], strips, units);
  fill(batch, canvas, beside, {0, covered_[kWidth].begin});
  fill(batch, canvas, beside, {covered_[kWidth].end, width});
  fill(batch, canvas, share({0, covered_[kHeight].begin}, strips, units), {0, width});
  fill(batch, canvas, share({covered_[kHeight].end, height}, strips, units), {0, width});
}

int64_t ImageKernel::table_bytes() const {
  int64_t bytes = 0;
  for (const auto& panel : panels_) {
    bytes += panel->image.scale.table_bytes() + panel->scale_kernel->table_bytes() +
             panel->conversion_kernel->table_bytes();
  }
  return bytes;
}

void run(const std::vector<ImageRun>& images) {
  std::vector<int64_t> starts{0};
  double nanoseconds = 0;
  for (const ImageRun& image : images) {
    starts.push_back(starts.back() + image.kernel->units);
    nanoseconds += double(image.kernel->units) * image.kernel->unit_nanoseconds;
  }
  if (images.empty()) return;
  parallel_for(starts.back(), nanoseconds / double(starts.back()), [&](Range strips) {
    size_t index = std::upper_bound(starts.begin(), starts.end(), strips.begin) - starts.begin() - 1;
    for (; starts[index] < strips.end; ++index) {
      const int64_t start = starts[index], end = std::min(strips.end, starts[index + 1]);
      images[index].kernel->run(images[index].buffers, {std::max(strips.begin, start) - start, end - start});
    }
  });
}

}  // namespace pyacl::cpu
