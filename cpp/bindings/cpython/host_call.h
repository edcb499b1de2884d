// A plan, run on NumPy arrays of one shape and dtype, however they lie.
#pragma once

#include "bindings/cpython/lazy_plan.h"
#include "bindings/cpython/ndarray.h"
#include "cpu/wrappers/blocks.h"

namespace pyacl::bindings {

// The GIL guards it, but is released while kernels run.
class HostCall {
 public:
  // `spatial` has the array's axis for each of the plan's. `channel_axis` goes innermost, unless it is -1.
  HostCall(std::shared_ptr<LazyPlan> plan, const AxisOrder& spatial, int channel_axis, const Shape& shape,
           PyObject* input_dtype, PyObject* output_dtype);

  // The result, or the pair of values and indices. Those given as None are new. They lie in `order`, in which
  // the kernels run too; by default that is the memory order of `x`.
  Owned run(PyObject* x, PyObject* out, PyObject* indices, const std::optional<AxisOrder>& order);

  // The same for a call that needs no checks from Python and no new kernels. Otherwise None.
  Owned run_if_ready(PyObject* x, PyObject* out);

  // Configures the kernel for dense arrays in row-major order, and gives its name.
  std::string configure_dense();

  const Shape& output_shape() const { return output_shape_; }
  int64_t table_bytes() const;

 private:
  using SharedBlocks = std::shared_ptr<const cpu::Blocks>;

  // The last call that made its result and was one block. Arranging arrays would be a third of a small
  // call's time, so the next one with the same strides skips that.
  struct Shortcut {
    cpu::AxisList<int64_t> strides;
    AxisOrder order;
    SharedBlocks blocks;
    Buffers buffers;
  };

  Owned run_by_shortcut(PyArrayObject* x) const;
  Owned run(const Array& input, const AxisOrder& order, PyObject* out, PyObject* indices, bool may_configure);
  SharedBlocks blocks_for(const cpu::Arrays& arrays, AxisOrder memory_order, bool may_configure);

  std::shared_ptr<LazyPlan> plan_;
  AxisOrder spatial_;
  int channel_axis_;
  Shape input_shape_, output_shape_;
  Owned input_dtype_, output_dtype_, index_dtype_;
  std::vector<SharedBlocks> kept_;  // the newest last
  Shortcut shortcut_;
};

}  // namespace pyacl::bindings
