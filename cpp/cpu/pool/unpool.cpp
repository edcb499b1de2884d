// Unpool is a scatter, which vectors do not help, so it is compiled once.
#include <algorithm>

#include "cpu/runtime/thread_pool.h"
#include "cpu/select.h"

namespace pyacl::cpu {
namespace {

// A unit is a group of channels of one image: any index may point anywhere in it, and the last must win.
template <class T>
class UnpoolKernel : public Kernel {
 public:
  explicit UnpoolKernel(const UnpoolPlan& plan) : plan_(plan) {
    const int64_t inner = plan.input.inner;
    group_ = plan.input.outer >= 4 ? inner : std::min<int64_t>(inner, 256 / sizeof(T));
    groups_ = ceil_div(inner, group_);
    units = plan.input.outer * groups_;
    unit_nanoseconds = double(plan.input.elements() + plan.output.bytes() / 16) / double(units);
  }

  void check(const Buffers& buffers) const override {
    const Tensor& input = plan_.input;
    const int64_t length = input.row_length();
    const auto limit = uint64_t(plan_.positions());
    parallel_for(input.rows(), double(length) / 2, [&](Range rows) {
      RowCursor row(input, rows.begin);
      for (int64_t left = rows.size(); left > 0; --left, row.advance(input)) {
        const int64_t* indices = row.in<int64_t>(buffers.indices);
        for (int64_t i = 0; i < length; ++i) {
          if (uint64_t(indices[i]) >= limit) plan_.refuse_index(indices[i]);
        }
      }
    });
  }

  void run(const Buffers& buffers, Range range) const override {
    Tensor image = plan_.output;
    image.outer = 1;
    const bool is_dense = buffers.output.is_dense(image);
    const int64_t inner = image.inner, height = image.size[kHeight], width = image.size[kWidth];
    for (int64_t unit = range.begin; unit < range.end; ++unit) {
      const int64_t outer = unit / groups_, first = unit % groups_ * group_;
      const Range channels{first, std::min(first + group_, inner)};
      T* origin = buffers.output.row<T>(outer, 0, 0);
      const auto dense_pixel = [=](int64_t index) { return origin + index * inner; };
      const auto strided_pixel = [&](int64_t index) {
        return buffers.output.row<T>(outer, index / width / height, index / width % height) +
               index % width * inner;
      };
      if (channels.size() < inner) {
        for (int64_t index = 0; index < plan_.positions(); ++index) {
          std::fill_n((is_dense ? dense_pixel(index) : strided_pixel(index)) + first, channels.size(), T{});
        }
      } else {
        const int64_t run = is_dense ? plan_.positions() : width;
        for (int64_t index = 0; index < plan_.positions(); index += run) {
          std::fill_n(strided_pixel(index), run * inner, T{});
        }
      }
      is_dense ? scatter(buffers, outer, channels, dense_pixel)
               : scatter(buffers, outer, channels, strided_pixel);
    }
  }

 private:
  template <class Locate>
  void scatter(const Buffers& buffers, int64_t outer, Range channels, Locate pixel) const {
    const Tensor input = plan_.input;
    const auto limit = uint64_t(plan_.positions());
    const int64_t rows = input.size[kDepth] * input.size[kHeight];
    for (RowCursor row(input, outer * rows); row.outer == outer; row.advance(input)) {
      const T* values = row.in<T>(buffers.input);
      const int64_t* indices = row.in<int64_t>(buffers.indices);
      // Checked again, because another thread may have changed the indices since.
      const auto put = [&](int64_t i, int64_t channel) {
        if (const int64_t index = indices[i]; uint64_t(index) < limit) pixel(index)[channel] = values[i];
      };
      if (input.inner == 1) {
        for (int64_t i = 0; i < input.size[kWidth]; ++i) put(i, 0);
        continue;
      }
      for (int64_t start = 0; start < input.row_length(); start += input.inner) {
        for (int64_t channel = channels.begin; channel < channels.end; ++channel)
          put(start + channel, channel);
      }
    }
  }

  const UnpoolPlan& plan_;
  int64_t group_, groups_;
};

}  // namespace

KernelPtr unpool(const UnpoolPlan& plan) {
  return with_bits(plan.input.dtype, [&](auto tag) -> KernelPtr {
    return std::make_unique<UnpoolKernel<typename decltype(tag)::type>>(plan);
  });
}

}  // namespace pyacl::cpu
