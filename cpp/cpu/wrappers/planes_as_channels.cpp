#include "cpu/wrappers/planes_as_channels.h"

#include "cpu/arrays/copy.h"

namespace pyacl::cpu {
namespace {

constexpr int64_t kUsualBytes = 24 << 10, kMostBytes = 2 << 20;

int64_t held_bytes(const Plan& plan) {
  const int64_t indices = plan.index_use == IndexUse::none ? 0 : plan.indices().bytes();
  return round_up(plan.input.bytes(), 64) + round_up(plan.output.bytes(), 64) + indices;
}

// A unit is the planes that go together. The last may have fewer, and spare lanes.
class PlanesAsChannels : public Kernel {
 public:
  PlanesAsChannels(const Plan& plan, std::shared_ptr<const Plan> together, std::unique_ptr<Kernel> kernel)
      : plan_(plan),
        kept_(std::move(together)),
        kernel_(std::move(kernel)),
        planes_(together_.input.inner / plan.input.inner) {
    units = ceil_div(plan.input.outer, planes_);
    unit_nanoseconds =
        double(kernel_->units) * kernel_->unit_nanoseconds + 0.1 * double(held_bytes(together_));
  }

  int64_t table_bytes() const override { return kernel_->table_bytes(); }

  void run(const Buffers& buffers, Range range) const override {
    std::byte* const input = scratch(held_bytes(together_), ScratchSlot::caller);
    std::byte* const output = input + round_up(together_.input.bytes(), 64);
    const Buffers held{View::dense(input, together_.input), View::dense(output, together_.output),
                       View::dense(output + round_up(together_.output.bytes(), 64), together_.indices())};
    for (int64_t unit = range.begin; unit < range.end; ++unit) {
      const Range planes{unit * planes_, std::min((unit + 1) * planes_, plan_.input.outer)};
      if (planes.size() < planes_) std::memset(input, 0, together_.input.bytes());
      copy(as_channels(held.input, plan_.input, planes), as_planes(buffers.input, plan_.input, planes));
      kernel_->run(held, {0, kernel_->units});
      copy(as_planes(buffers.output, plan_.output, planes), as_channels(held.output, plan_.output, planes));
      if (plan_.index_use == IndexUse::none) continue;
      copy(as_planes(buffers.indices, plan_.indices(), planes),
           as_channels(held.indices, plan_.indices(), planes));
    }
  }

 private:
  // Both are [planes, D, H, W * inner].
  static Array as_planes(const View& view, const Tensor& tensor, Range planes) {
    Array array = as_array(tensor, view);
    array.narrow(0, planes);
    return array;
  }

  Array as_channels(const View& view, const Tensor& tensor, Range planes) const {
    Array array = as_planes(view, tensor, {0, planes.size()});
    array.strides[0] = array.item_size;
    array.strides[3] = planes_ * array.item_size;
    return array;
  }

  const Plan& plan_;
  std::shared_ptr<const Plan> kept_;
  const Plan& together_ = *kept_;
  std::unique_ptr<Kernel> kernel_;
  int64_t planes_;
};

}  // namespace

int64_t planes_together(const Plan& plan, int lanes) {
  Plan together = plan;
  together.carry(1, plan.input.inner * lanes);
  if (2 * plan.input.outer < lanes || held_bytes(together) > kMostBytes) return 0;
  return lanes * std::max<int64_t>(std::min(kUsualBytes / held_bytes(together), plan.input.outer / lanes), 1);
}

bool has_narrow_planes(const PoolPlan& plan, int lanes) {
  const WindowAxis& width = plan.axes[kWidth];
  const int64_t inner = plan.input.inner, interior = width.interior().size() * inner;
  // Edges and strides past 2 are read lane by lane, which costs more than transposing.
  const bool reads_vectors = width.stride == 1 || (width.stride == 2 && inner == 1);
  const int64_t enough = width.interior().size() == width.outputs ? lanes : 8 * lanes;
  return inner < lanes && !(reads_vectors && interior >= enough);
}

std::unique_ptr<Kernel> planes_as_channels_kernel(const Plan& plan, std::shared_ptr<const Plan> together,
                                                  std::unique_ptr<Kernel> kernel) {
  return std::make_unique<PlanesAsChannels>(plan, std::move(together), std::move(kernel));
}

}  // namespace pyacl::cpu
