// Preprocess's conversion of scaled pixels, between any dtypes. A unit is a row.
#include "plan/preprocess.h"

#include "cpu/kernels.h"

namespace pyacl::cpu::scalar {
namespace {

class Conversion : public Kernel {
 public:
  explicit Conversion(const ConversionPlan& plan) : plan_(plan) { units = plan.output.size[kHeight]; }

  void run(const Buffers& buffers, Range rows) const override {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      for (int64_t index = 0; index < int64_t(plan_.batch.channels.size()); ++index) {
        const OutputChannel& channel = plan_.batch.channels[index];
        convert_channel(first_of(channel.source, buffers.input, plan_.input, row),
                        first_of(index, buffers.output, plan_.output, row), channel);
      }
    }
  }

 private:
  static std::byte* first_of(int64_t channel, const View& view, const Tensor& tensor, int64_t row) {
    return view.row<std::byte>(channel / tensor.inner, 0, row) +
           channel % tensor.inner * size_of(tensor.dtype);
  }

  void convert_channel(const std::byte* source, std::byte* target, const OutputChannel& channel) const {
    const int bytes = size_of(plan_.output.dtype);
    with_type(plan_.input.dtype, [&](auto tag) {
      const auto* elements = reinterpret_cast<const typename decltype(tag)::type*>(source);
      for (int64_t pixel = 0; pixel < plan_.output.size[kWidth]; ++pixel) {
        const Element result = plan_.batch.convert(Element::of(elements[pixel * plan_.input.inner]), channel);
        std::memcpy(target + pixel * plan_.output.inner * bytes, &result.bits, bytes);
      }
    });
  }

  const ConversionPlan& plan_;
};

}  // namespace

KernelPtr conversion(const ConversionPlan& plan) { return std::make_unique<Conversion>(plan); }

}  // namespace pyacl::cpu::scalar
