// The conversions that are a copy, or where float32 cannot hold a dtype: casts around that copy, or around
// the conversion of narrower dtypes.
#include "cpu/arrays/copy.h"
#include "cpu/preprocess/preprocess.h"
#include "cpu/select.h"

namespace pyacl::cpu {
namespace {

constexpr int64_t kChunkBytes = tuning::kL1Bytes * 3 / 4;  // of the rows that are cast at a time

// A unit is a row. A few at a time pass through scratch, where the planes of a row follow one another.
class WideConversion : public Kernel {
 public:
  explicit WideConversion(const ConversionPlan& plan)
      : plan_(plan), narrow_(plan), row_length_(plan.input.outer * plan.input.row_length()) {
    units = plan.output.size[kHeight];
    if (plan.batch.keeps_integers() || plan.batch.keeps_elements()) return;
    if (!fits_float32(plan.input.dtype)) narrow_.input.dtype = DType::f32;
    if (!fits_float32(plan.output.dtype)) narrow_.output.dtype = DType::f32;
    normaliser_ = configure(narrow_);
  }

  int64_t table_bytes() const override { return normaliser_ ? normaliser_->table_bytes() : 0; }

  void run(const Buffers& buffers, Range range) const override {
    const bool only_copies = plan_.batch.keeps_elements();
    const int64_t chunk = only_copies ? range.size() : std::max<int64_t>(kChunkBytes / 8 / row_length_, 1);
    const int64_t channels =
        std::max(plan_.input.outer * plan_.input.inner, int64_t(plan_.batch.channels.size()));
    const int64_t half = 4 * channels * (chunk * plan_.input.size[kWidth] + ConversionPlan::kSlackPixels);
    const HeldScratch held(only_copies ? 0 : 2 * half);
    std::byte* const memory = held.at(0);
    for (int64_t first = range.begin; first < range.end; first += chunk) {
      const int64_t rows = std::min(chunk, range.end - first);
      View input = buffers.input, output = buffers.output;
      input.data += first * input.row_stride;
      output.data += first * output.row_stride;
      normaliser_ ? normalise(input, output, rows, memory, memory + half) : move(input, output, rows, memory);
    }
  }

 private:
  View held(std::byte* memory, const Tensor& tensor, DType dtype) const {
    const int64_t plane = tensor.row_length() * size_of(dtype);
    return {memory, plane, 0, tensor.outer * plane};
  }

  View cast_input(const View& input, int64_t rows, DType dtype, std::byte* memory) const {
    if (dtype == plan_.input.dtype) return input;
    cast_(plan_.input.dtype, input.data, dtype, memory, rows * row_length_);
    return held(memory, plan_.input, dtype);
  }

  void cast_output(const View& results, DType dtype, const View& output, int64_t rows) const {
    for (int64_t plane = 0; plane < plan_.output.outer; ++plane) {
      for (int64_t row = 0; row < rows; ++row) {
        cast_(dtype, results.row<std::byte>(plane, 0, row), plan_.output.dtype,
              output.row<std::byte>(plane, 0, row), plan_.output.row_length());
      }
    }
  }

  void normalise(const View& input, const View& output, int64_t rows, std::byte* inputs,
                 std::byte* results) const {
    const bool is_direct = narrow_.output.dtype == plan_.output.dtype;
    const View written = is_direct ? output : held(results, plan_.output, DType::f32);
    normaliser_->run({cast_input(input, rows, narrow_.input.dtype, inputs), written, {}}, {0, rows});
    if (!is_direct) cast_output(written, DType::f32, output, rows);
  }

  void move(const View& input, const View& output, int64_t rows, std::byte* memory) const {
    const auto& channels = plan_.batch.channels;
    const auto count = int64_t(channels.size());
    const std::optional<int64_t> direction = channel_step(plan_.batch);
    if (direction == 1 && plan_.input.outer == plan_.output.outer && plan_.input.inner == plan_.output.inner)
      return cast_output(input, plan_.input.dtype, output, rows);
    const View source = cast_input(input, rows, plan_.output.dtype, memory);
    const int size = size_of(plan_.output.dtype);
    const auto channels_of = [&](const View& view, const Tensor& tensor, int64_t first, int64_t sign) {
      const int64_t step = tensor.inner > 1 ? size : view.outer_stride;
      return Array{view.data + first * step,
                   size,
                   false,
                   {rows, tensor.size[kWidth], direction ? count : 1},
                   {view.row_stride, tensor.inner * size, sign * step}};
    };
    for (int64_t index = 0; index < (direction ? 1 : count); ++index)
      copy(channels_of(output, plan_.output, index, 1),
           channels_of(source, plan_.input, channels[index].source, direction.value_or(1)));
  }

  const ConversionPlan& plan_;
  ConversionPlan narrow_;
  int64_t row_length_;
  KernelPtr normaliser_;
  decltype(ByteLoops::cast) cast_ = byte_loops().cast;
};

}  // namespace

KernelPtr wide_conversion(const ConversionPlan& plan) {
  return has_few_channels(plan) ? std::make_unique<WideConversion>(plan) : nullptr;
}

}  // namespace pyacl::cpu
