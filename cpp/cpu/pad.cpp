// Pad only moves bytes, so it is compiled once. Thin rows and small images go through a BytePattern.
#include <optional>
#include <utility>

#include "cpu/common/row_chunks.h"
#include "cpu/select.h"

namespace pyacl::cpu {
namespace {

// Longer rows of the output are mostly one copy.
constexpr int64_t kThinRowBytes = 256;
// Margins of so many pixels are copied column by column, for rows of about so many bytes in all.
constexpr int64_t kThinMargins = 16, kBatchBytes = tuning::kL1Bytes / 4;

inline int64_t source_of(const WindowAxis& axis, int64_t output) {
  const int64_t position = output - axis.before;
  return position >= 0 && position < axis.size ? position : axis.source(position);
}

// The pattern from dense input to dense output over the axes from `first` on, if they are short enough.
std::optional<BytePattern> pattern_from(const PadPlan& plan, int first, int64_t most_bytes) {
  const ByteLoops loops = byte_loops();
  const int size = size_of(plan.input.dtype);
  int64_t read = plan.input.inner * size, written = read;
  for (int axis = first; axis < 3; ++axis) {
    read *= plan.input.size[axis];
    written *= plan.output.size[axis];
  }
  if (!loops.shuffle || read < BytePattern::kNarrow || std::max(read, written) > most_bytes)
    return std::nullopt;

  std::vector<BytePattern::Byte> bytes, unit;
  for (int32_t i = 0; i < plan.input.inner * size; ++i) bytes.push_back({i});
  int64_t step = plan.input.inner * size;
  for (int axis = kWidth; axis >= first; step *= plan.input.size[axis--]) {
    unit = std::exchange(bytes, {});
    for (int64_t output = 0; output < plan.output.size[axis]; ++output) {
      const int64_t source = source_of(plan.axes[axis], output);
      for (const BytePattern::Byte& byte : unit) {
        const auto fill = std::byte(plan.border_value.bits >> 8 * (bytes.size() % size));
        const bool is_fill = byte.is_fill || source == kOutside;
        bytes.push_back(is_fill ? BytePattern::Byte{0, true, fill}
                                : BytePattern::Byte{int32_t(byte.offset + source * step)});
      }
    }
  }
  return BytePattern(bytes, {0, read}, BytePattern::window_for(read, written, loops), loops);
}

// A unit is a chunk of an output row.
template <class T>
class PadKernel : public Kernel {
 public:
  explicit PadKernel(const PadPlan& plan)
      : plan_(plan),
        chunks_(plan.output, plan.output.size[kWidth], 65536 / plan.output.inner),
        image_(pattern_from(plan, kDepth, BytePattern::kMostBytes)),
        slice_(pattern_from(plan, kHeight, BytePattern::kMostBytes)),
        row_(pattern_from(plan, kWidth, kThinRowBytes)) {
    units = chunks_.units();
    unit_nanoseconds = chunks_.mean_length() * double(plan.output.inner) * sizeof(T) / 16 +
                       (image_ || slice_ || row_ ? 1 : 15);
  }

  int64_t table_bytes() const override {
    int64_t bytes = 0;
    for (const auto* pattern : {&image_, &slice_, &row_}) bytes += *pattern ? (*pattern)->table_bytes() : 0;
    return bytes;
  }

  void run(const Buffers& buffers, Range range) const override {
    const int64_t rows = plan_.output.size[kDepth] * plan_.output.size[kHeight];
    const Range images{ceil_div(range.begin, rows), range.end / rows};
    const bool takes_images =
        image_ && are_dense(buffers, plan_.input.size[kDepth], plan_.output.size[kDepth]);
    if (images.size() <= 0 || !(takes_images || (slice_ && are_dense(buffers, 1, 1))))
      return run_rows(buffers, range);
    run_rows(buffers, {range.begin, images.begin * rows});
    if (takes_images) {
      image_->run(buffers.input.row<std::byte>(images.begin, 0, 0),
                  buffers.output.row<std::byte>(images.begin, 0, 0),
                  {images.size(), buffers.input.outer_stride, buffers.output.outer_stride});
    } else {
      for (int64_t image = images.begin; image < images.end; ++image) run_slices(buffers, image);
    }
    run_rows(buffers, {images.end * rows, range.end});
  }

 private:
  // Whether so many slices of an image are.
  bool are_dense(const Buffers& buffers, int64_t input_slices, int64_t output_slices) const {
    Plan image = plan_;
    image.carry(1, plan_.input.inner);
    image.input.size[kDepth] = input_slices;
    image.output.size[kDepth] = output_slices;
    return buffers.input.is_dense(image.input) && buffers.output.is_dense(image.output);
  }

  void run_slices(const Buffers& buffers, int64_t image) const {
    const WindowAxis& depth = plan_.axes[kDepth];
    for (int64_t slice = 0, count; slice < depth.outputs; slice += count) {
      const int64_t source = source_of(depth, slice);
      const bool is_inside = source != kOutside && source == slice - depth.before;
      count = is_inside ? std::min(depth.size - source, depth.outputs - slice) : 1;
      if (source == kOutside) {
        fill(buffers.output.row<T>(image, slice, 0), plan_.output.size[kHeight] * plan_.output.row_length());
      } else {
        slice_->run(buffers.input.row<std::byte>(image, source, 0),
                    buffers.output.row<std::byte>(image, slice, 0),
                    {count, buffers.input.depth_stride, buffers.output.depth_stride});
      }
    }
  }

  void run_rows(const Buffers& buffers, Range range) const {
    const WindowAxis& width = plan_.axes[kWidth];
    const bool has_thin_margins = units == plan_.output.rows() && width.before >= 0 &&
                                  width.before + width.size <= width.outputs &&
                                  width.outputs - width.size <= kThinMargins;
    if (!row_ && !has_thin_margins)
      return chunks_.for_each(range,
                              [&](const RowCursor& row, Range pixels) { write_row(buffers, row, pixels); });
    if (plan_.input.rows() == plan_.input.outer && plan_.output.rows() == plan_.output.outer &&
        source_of(plan_.axes[kDepth], 0) == 0 && source_of(plan_.axes[kHeight], 0) == 0) {
      return write_rows(buffers.input.row<std::byte>(range.begin, 0, 0),
                        buffers.output.row<std::byte>(range.begin, 0, 0),
                        {range.size(), buffers.input.outer_stride, buffers.output.outer_stride});
    }
    const WindowAxis& height = plan_.axes[kHeight];
    RowCursor row(plan_.output, range.begin);
    for (int64_t left = range.size(), count; left > 0; left -= count, row.advance(plan_.output)) {
      const int64_t depth = source_of(plan_.axes[kDepth], row.depth), source = source_of(height, row.height);
      const bool is_inside = depth != kOutside && source != kOutside && source == row.height - height.before;
      count = is_inside ? std::min({left, height.size - source, height.outputs - row.height}) : 1;
      if (depth == kOutside || source == kOutside) {
        fill(row.in<T>(buffers.output), plan_.output.row_length());
      } else {
        write_rows(buffers.input.row<std::byte>(row.outer, depth, source), row.in<std::byte>(buffers.output),
                   {count, buffers.input.row_stride, buffers.output.row_stride});
      }
      row.height += count - 1;
    }
  }

  void write_rows(const std::byte* source, std::byte* target, Lines rows) const {
    if (row_) return row_->run(source, target, rows);
    const WindowAxis& width = plan_.axes[kWidth];
    const int64_t pixel = plan_.input.inner * sizeof(T),
                  batch = ceil_div(kBatchBytes, plan_.output.row_bytes());
    for (int64_t first = 0; first < rows.count; first += batch) {
      const Lines some{std::min(batch, rows.count - first), rows.source_step, rows.target_step};
      const std::byte* const from = source + first * rows.source_step;
      std::byte* const to = target + first * rows.target_step;
      copy_lines(from, to + width.before * pixel, width.size * pixel, some);
      for (const Range margin : {Range{0, width.before}, Range{width.before + width.size, width.outputs}}) {
        for (int64_t i = 0; plan_.border() == Border::constant && i < some.count; ++i)
          fill(reinterpret_cast<T*>(to + i * some.target_step + margin.begin * pixel),
               margin.size() * plan_.input.inner);
        for (int64_t x = margin.begin; plan_.border() != Border::constant && x < margin.end; ++x)
          copy_lines(from + source_of(width, x) * pixel, to + x * pixel, pixel, some);
      }
    }
  }

  void write_row(const Buffers& buffers, const RowCursor& row, Range pixels) const {
    const int64_t inner = plan_.input.inner;
    const WindowAxis& width = plan_.axes[kWidth];
    T* output = row.in<T>(buffers.output);
    const int64_t depth = source_of(plan_.axes[kDepth], row.depth),
                  height = source_of(plan_.axes[kHeight], row.height);
    if (depth == kOutside || height == kOutside)
      return fill(output + pixels.begin * inner, pixels.size() * inner);

    const T* input = buffers.input.row<T>(row.outer, depth, height);
    const int64_t begin = std::clamp(width.before, pixels.begin, pixels.end);
    const int64_t end = std::clamp(width.before + width.size, begin, pixels.end);
    write_margin(input, output, {pixels.begin, begin});
    if (end > begin)
      std::copy_n(input + (begin - width.before) * inner, (end - begin) * inner, output + begin * inner);
    write_margin(input, output, {end, pixels.end});
  }

  void fill(T* output, int64_t count) const {
    std::array<T, 32 / sizeof(T)> block;
    block.fill(plan_.border_value.as<T>());
    for (; count >= int64_t{block.size()}; count -= block.size(), output += block.size()) {
      std::memcpy(output, block.data(), sizeof block);
    }
    std::fill_n(output, count, block[0]);
  }

  void write_margin(const T* input, T* output, Range pixels) const {
    const int64_t inner = plan_.input.inner;
    if (plan_.border() == Border::constant) return fill(output + pixels.begin * inner, pixels.size() * inner);
    for (int64_t x = pixels.begin; x < pixels.end; ++x) {
      const T* pixel = input + source_of(plan_.axes[kWidth], x) * inner;
      if (inner == 1) {
        output[x] = *pixel;
      } else {
        std::copy_n(pixel, inner, output + x * inner);
      }
    }
  }

  const PadPlan& plan_;
  RowChunks chunks_;
  std::optional<BytePattern> image_, slice_, row_;
};

}  // namespace

KernelPtr pad(const PadPlan& plan) {
  return with_bits(plan.input.dtype, [&](auto tag) -> KernelPtr {
    return std::make_unique<PadKernel<typename decltype(tag)::type>>(plan);
  });
}

}  // namespace pyacl::cpu
