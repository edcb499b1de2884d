#include "cpu/preprocess/pipeline.h"

#include "cpu/arrays/copy.h"
#include "cpu/common/lines.h"
#include "cpu/select.h"
#include "cpu/wrappers/alpha.h"

namespace pyacl::cpu {
namespace {

// A strip and its source should stay in the level-2 cache, and with the scale's own scratch within the
// budget.
constexpr int64_t kStripBytes = 48 << 10, kMaxStripBytes = 768 << 10, kSourceBytes = 128 << 10,
                  kMaxSourceBytes = 400 << 10;
constexpr int64_t kSharedBytes = 1 << 20;  // a source of that size is worth a thread
constexpr int64_t kTransposedRows = 128;   // which become whole cache lines of the canvas

Range flipped(Range range, int64_t size) { return {size - range.end, size - range.begin}; }
Range within(Range range, int64_t size) {
  return {std::clamp<int64_t>(range.begin, 0, size), std::clamp<int64_t>(range.end, 0, size)};
}

bool leaves_image(const ImageForm& form, const PerAxis<Range>& source) {
  const PerAxis<int64_t> size = form.orientation.reorder(form.upright.size);
  return std::min(source[kHeight].begin, source[kWidth].begin) < 0 || source[kHeight].end > size[kHeight] ||
         source[kWidth].end > size[kWidth];
}

ImagePlan as_stored(ImagePlan image, const ImageForm& form) {
  if (form.orientation.transposes) image.scale = image.scale.transposed({kDepth, kWidth, kHeight});
  image.source = form.orientation.reorder(image.source);
  for (const int axis : {kHeight, kWidth}) {
    if (!form.orientation.flips[axis]) continue;
    image.scale.mirror(axis);
    image.source[axis] = flipped(image.source[axis], form.orientation.reorder(form.upright.size)[axis]);
  }
  image.scale.carry(1, form.is_planar ? 1 : form.held);
  if (image.scale.alpha_channels) image.scale.alpha_channels = form.held;
  return image;
}

bool only_copies(const ScalePlan& plan) {
  const auto picks_itself = [](const AxisTaps& taps) {
    for (int64_t i = 0; i < taps.outputs; ++i)
      if (taps.first[i] != i) return false;
    return taps.outputs == taps.size;
  };
  return plan.arithmetic == Arithmetic::nearest && !plan.alpha_channels &&
         std::all_of(plan.axes.begin(), plan.axes.end(), picks_itself);
}

// Three bytes are transposed as four.
Tensor oriented(Tensor strip, Orientation orientation) {
  strip.size = orientation.reorder(strip.size);
  if (orientation.transposes && strip.inner * size_of(strip.dtype) == 3) strip.inner = 4;
  return strip;
}

// The planes of a row follow one another.
View in_scratch(std::byte* memory, const Tensor& strip) {
  return {memory, strip.row_bytes(), 0, strip.outer * strip.row_bytes()};
}

int64_t scratch_bytes(const Tensor& strip) {
  return strip.bytes() + ConversionPlan::kSlackPixels * strip.outer * strip.inner * size_of(strip.dtype);
}

// As [planes, rows, columns, channels]. Where a pixel fits one item, it is one.
Array as_array(const View& view, const Tensor& strip) {
  const int64_t pixel = strip.inner * size_of(strip.dtype),
                item = 8 % pixel == 0 ? pixel : size_of(strip.dtype);
  return {view.data,
          int(item),
          false,
          {strip.outer, strip.size[kHeight], strip.size[kWidth], pixel / item},
          {view.outer_stride, view.row_stride, pixel, item}};
}

}  // namespace

std::vector<std::unique_ptr<ImagePipeline>> ImagePipeline::cut(const PreprocessPlan& batch,
                                                               const ImageForm& form, ImagePlan image) {
  image = as_stored(std::move(image), form);
  const int64_t width = image.scale.output.size[kWidth];
  std::vector<std::unique_ptr<ImagePipeline>> pipelines;
  add(batch, std::make_unique<ImagePipeline>(form, std::move(image), Range{0, width}, width), pipelines);
  return pipelines;
}

ImagePipeline::ImagePipeline(const ImageForm& form, ImagePlan image, Range columns, int64_t width)
    : form_(form),
      image_(std::move(image)),
      columns_(columns),
      width_(width),
      scaled_(image_.scale.output),
      is_read_(form.is_gathered || image_.weighs_alpha || leaves_image(form, image_.source)) {
  scaled_.outer = form.is_planar ? form.held : 1;
  if (is_read_) rows_ = image_.scale.drop_unread_rows();
  scale_ = configure(image_.scale);
  unit_rows_ = std::min(scale_->rows_per_unit, scaled_.size[kHeight]);
}

void ImagePipeline::add(const PreprocessPlan& batch, std::unique_ptr<ImagePipeline> pipeline,
                        std::vector<std::unique_ptr<ImagePipeline>>& pipelines) {
  const int64_t width = pipeline->columns_.size(), step = ceil_div(width, pipeline->cuts_needed());
  if (step == width) {
    pipeline->finish(batch);
    return pipelines.push_back(std::move(pipeline));
  }
  const ImagePlan& whole = pipeline->image_;
  for (int64_t begin = 0; begin < width; begin += step) {
    const Range columns{begin, std::min(begin + step, width)};
    Part<ScalePlan> part = whole.scale.part(
        {1, {Range{0, 1}, {0, pipeline->scaled_.size[kHeight]}, columns}, pipeline->scaled_.inner});
    const auto shifted = [](Range range, int64_t by) { return Range{range.begin + by, range.end + by}; };
    ImagePlan image{std::move(part.plan), whole.source, whole.canvas, whole.weighs_alpha};
    image.source[kWidth] = shifted(part.sources[kWidth].front(), whole.source[kWidth].begin);
    auto chunk = std::make_unique<ImagePipeline>(
        pipeline->form_, std::move(image), shifted(columns, pipeline->columns_.begin), pipeline->width_);
    if (pipeline->is_read_) {
      chunk->is_read_ = true;  // its rows are dropped already
      chunk->rows_ = pipeline->rows_;
    }
    add(batch, std::move(chunk), pipelines);
  }
}

int64_t ImagePipeline::source_pitch() const {
  // An odd number of cache lines, so that the rows do not compete for a cache's sets.
  return (ceil_div(image_.scale.input.row_bytes(), 64) | 1) * 64;
}

int64_t ImagePipeline::cuts_needed() const {
  const int64_t rows = form_.orientation.transposes ? round_up(kTransposedRows, unit_rows_) : unit_rows_;
  const int64_t for_strip =
      ceil_div(std::min(rows, scaled_.size[kHeight]) * scaled_.outer * scaled_.row_bytes(), kMaxStripBytes);
  if (!is_read_) return for_strip;
  const int64_t middle = (scaled_.size[kHeight] - unit_rows_) / 2;
  const int64_t bytes = sources_of({middle, middle + unit_rows_}).size() * scaled_.outer * source_pitch();
  // Chunks overlap by an output's taps, and short rows are slow to read.
  const AxisTaps& across = image_.scale.axes[kWidth];
  const int64_t most = across.size / std::max<int64_t>(8 * across.width, 256);
  return std::max(for_strip, std::min(ceil_div(bytes, kMaxSourceBytes), most));
}

void ImagePipeline::finish(const PreprocessPlan& batch) {
  const int64_t height = scaled_.size[kHeight];
  const int64_t rows_in_cache = kStripBytes / (scaled_.outer * scaled_.row_bytes()),
                rows_to_share = kSharedBytes * height / (scaled_.outer * image_.scale.input.bytes());
  strip_rows_ = step_rows_ =
      form_.orientation.transposes  // an even number of like strips
          ? round_up(ceil_div(height, std::max<int64_t>(
                                          2, (height + kTransposedRows / 2) / (2 * kTransposedRows) * 2)),
                     unit_rows_)
          : unit_rows_ * std::max<int64_t>(1, std::min(rows_in_cache, rows_to_share) / unit_rows_);
  if (is_read_) {
    const int64_t unit_bytes =
        ceil_div(int64_t(rows_.size()) * unit_rows_, height) * scaled_.outer * source_pitch();
    step_rows_ = std::min(unit_rows_ * std::max<int64_t>(1, kSourceBytes / unit_bytes), strip_rows_);
    strip_rows_ = round_up(strip_rows_, step_rows_);
    for (int64_t row = 0; row < height; row += step_rows_)
      most_sources_ = std::max(most_sources_, sources_of({row, std::min(row + step_rows_, height)}).size());
  }
  std::vector<bool> is_taken(scaled_.outer);
  for (const OutputChannel& channel : batch.channels) is_taken[form_.is_planar ? channel.source : 0] = true;
  for (int64_t plane = 0; plane < scaled_.outer; ++plane)
    if (is_taken[plane]) planes_.push_back(plane);

  skips_scale_ = is_read_ && only_copies(image_.scale);
  const Orientation how = form_.orientation;
  skips_conversion_ = batch.keeps_elements() && !how.transposes && !how.flips[kWidth] &&
                      !how.flips[kHeight] && scaled_.outer == batch.output.outer &&
                      scaled_.inner == batch.output.inner;
  for (size_t i = 0; i < batch.channels.size(); ++i)
    skips_conversion_ &= batch.channels[i].source == int64_t(i);

  if (leaves_image(form_, image_.source)) {
    const int64_t size = size_of(scaled_.dtype), length = image_.source[kWidth].size();
    border_row_.resize(length * form_.held * size);
    for (int64_t channel = 0; channel < form_.upright.inner; ++channel) {
      const int64_t place = form_.first_channel + channel * form_.channel_step;
      const Element value = batch.border_of(channel);
      with_bits(scaled_.dtype, [&](auto tag) {
        using Bits = typename decltype(tag)::type;
        Bits* const items =
            reinterpret_cast<Bits*>(border_row_.data()) + place * (form_.is_planar ? length : 1);
        for (int64_t x = 0; x < length; ++x) items[x * scaled_.inner] = value.as<Bits>();
      });
    }
  }

  const int64_t last = form_.orientation.transposes ? height % strip_rows_ : 0;
  for (const int64_t rows : {strip_rows_, last}) {
    if (rows == 0) continue;
    Conversion& conversion = conversions_[rows != strip_rows_];
    Tensor strip = scaled_;
    strip.size[kHeight] = rows;
    conversion.plan = {{oriented(strip, form_.orientation), batch.output}, batch};
    conversion.plan.output.size = conversion.plan.input.size;
    conversion.kernel = configure(conversion.plan);
  }
}

Range ImagePipeline::rows_of(Range strips) const {
  return within({strips.begin * strip_rows_, strips.end * strip_rows_}, scaled_.size[kHeight]);
}

Range ImagePipeline::rows_read(Range strips) const {
  const Range rows = rows_of(strips);
  if (rows.size() == 0) return {};
  Range sources = sources_of(rows);
  if (is_read_) sources = {rows_[sources.begin], rows_[sources.end - 1] + 1};
  return {image_.source[kHeight].begin + sources.begin, image_.source[kHeight].begin + sources.end};
}

// `all` is a view of the rows that have taps, of which only `sources` need exist.
void ImagePipeline::read(const Image& image, Range sources, const View& all) const {
  const int64_t pitch = all.row_stride, pixel = scaled_.inner * size_of(scaled_.dtype),
                top = image_.source[kHeight].begin;
  const Range wanted = image_.source[kWidth], present = within(wanted, image.pixels.shape[1]);
  for (int64_t index = sources.begin, count; index < sources.end; index += count) {
    const int64_t row = top + rows_[index];
    const bool is_present = row >= 0 && row < image.pixels.shape[0] && present.size() > 0;
    const int64_t most = is_present ? std::min(sources.end - index, image.pixels.shape[0] - row) : 1;
    for (count = 1; count < most && rows_[index + count] == rows_[index] + count;) ++count;
    const int64_t before = is_present ? (present.begin - wanted.begin) * pixel : 0,
                  inside = is_present ? present.size() * pixel : 0;
    if (is_present)
      image.read({row, row + count}, present,
                 {all.row<std::byte>(0, 0, index) + before, all.outer_stride, 0, pitch});
    const int64_t bytes = wanted.size() * pixel;
    for (int64_t i = index; i < index + count && (inside < bytes || image_.weighs_alpha); ++i) {
      for (int64_t plane = 0; plane < scaled_.outer && inside < bytes; ++plane) {
        std::byte* const target = all.row<std::byte>(plane, 0, i);
        std::memcpy(target, &border_row_[plane * bytes], before);
        std::memcpy(target + before + inside, &border_row_[plane * bytes], bytes - before - inside);
      }
      if (image_.weighs_alpha)
        weigh_bytes(true, form_.held, all.row<std::byte>(0, 0, i), all.row<std::byte>(0, 0, i), bytes);
    }
  }
}

// Orients a strip, but for the flip of its rows, which the canvas's stride does.
View ImagePipeline::make_upright(const View& held, int64_t rows, std::byte* memory) const {
  Tensor strip = scaled_;
  strip.size[kHeight] = rows;
  const Tensor upright = oriented(strip, form_.orientation);
  Array source = as_array(held, strip);
  if (upright.inner != strip.inner) {
    strip.inner = source.shape[3] = upright.inner;  // the next pixel's first byte comes along
    const View widened = in_scratch(memory + scratch_bytes(upright), strip);
    copy({widened.data, 1, false, source.shape, dense_strides(source.shape, 1, row_major(4))}, source);
    source = as_array(widened, strip);
  }
  if (form_.orientation.transposes) source = source.transposed({0, 2, 1, 3});
  if (form_.orientation.reorder(form_.orientation.flips)[kWidth]) source.flip(2);
  copy(as_array(in_scratch(memory, upright), upright), source);
  return in_scratch(memory, upright);
}

void ImagePipeline::run(const Image& image, const View& canvas, int64_t strip) const {
  const Range rows = rows_of({strip, strip + 1});
  if (rows.size() == 0) return;
  const Orientation how = form_.orientation;
  const bool reorients = how.transposes || how.flips[kWidth];
  Tensor held_strip = scaled_;
  held_strip.size[kHeight] = rows.size();
  ScratchLayout layout;
  const int64_t held_at = layout.add(scratch_bytes(held_strip));
  // The source is done with by the time the strip is oriented.
  const int64_t spare_at = layout.add(std::max(most_sources_ * scaled_.outer * source_pitch(),
                                               reorients ? 2 * scratch_bytes(oriented(held_strip, how)) : 0));
  const HeldScratch held_scratch(layout.bytes);
  std::byte* const memory = held_scratch.at(0);

  // The kernel addresses the whole scaled image, of which only `rows` exist.
  View held = skips_conversion_ ? place_of(rows, canvas) : in_scratch(memory + held_at, held_strip);
  View input = is_read_ ? View{} : image.view();
  if (!is_read_)
    input.data += image_.source[kHeight].begin * input.row_stride +
                  image_.source[kWidth].begin * scaled_.inner * size_of(scaled_.dtype);
  const int64_t unit_rows = scale_->rows_per_unit;
  for (int64_t begin = rows.begin; begin < rows.end; begin += step_rows_) {
    const Range step{begin, std::min(begin + step_rows_, rows.end)};
    if (skips_scale_) {
      read(image, step, {held.data - rows.begin * held.row_stride, held.outer_stride, 0, held.row_stride});
      continue;
    }
    if (is_read_) {
      const Range sources = sources_of(step);
      input = {memory + spare_at - sources.begin * source_pitch(), most_sources_ * source_pitch(), 0,
               source_pitch()};
      read(image, sources, input);
    }
    for (const int64_t plane : planes_) {
      Buffers buffers{input, held, {}};
      buffers.input.data += plane * input.outer_stride;
      buffers.output.data += plane * held.outer_stride - rows.begin * held.row_stride;
      scale_->run(buffers, {step.begin / unit_rows, ceil_div(step.end, unit_rows)});
    }
  }
  for (int64_t row = 0; image_.weighs_alpha && row < rows.size(); ++row)
    weigh_bytes(false, form_.held, held.row<std::byte>(0, 0, row), held.row<std::byte>(0, 0, row),
                held_strip.row_bytes());
  if (skips_conversion_) return;
  if (reorients) held = make_upright(held, rows.size(), memory + spare_at);

  const Conversion& conversion = conversions_[how.transposes && rows.size() < strip_rows_];
  conversion.kernel->run({held, place_of(rows, canvas), {}},
                         {0, how.transposes ? columns_.size() : rows.size()});
}

// Where those rows of the scaled image go, once they are upright.
View ImagePipeline::place_of(Range rows, const View& canvas) const {
  const Orientation how = form_.orientation;
  const PerAxis<Range> place =
      how.reorder<Range>({Range{}, how.flips[kHeight] ? flipped(rows, scaled_.size[kHeight]) : rows,
                          how.flips[kWidth] ? flipped(columns_, width_) : columns_});
  const bool is_upside_down = how.reorder(how.flips)[kHeight];
  const Tensor& output = conversions_[0].plan.output;
  View target = canvas;
  target.data +=
      (image_.canvas[kHeight].begin + (is_upside_down ? place[kHeight].end - 1 : place[kHeight].begin)) *
          canvas.row_stride +
      (image_.canvas[kWidth].begin + place[kWidth].begin) * output.inner * size_of(output.dtype);
  if (is_upside_down) target.row_stride = -target.row_stride;
  return target;
}

double ImagePipeline::nanoseconds() const {
  const double scaling = double(int64_t(planes_.size()) * scale_->units) * scale_->unit_nanoseconds;
  return scaling + 0.05 * double(int64_t(rows_.size()) * scaled_.outer * source_pitch());
}

int64_t ImagePipeline::table_bytes() const {
  int64_t bytes = image_.scale.table_bytes() + scale_->table_bytes() +
                  int64_t(rows_.size() * sizeof rows_[0] + border_row_.size());
  for (const Conversion& conversion : conversions_)
    bytes += conversion.kernel ? conversion.kernel->table_bytes() : 0;
  return bytes;
}

}  // namespace pyacl::cpu
