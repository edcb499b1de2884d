#include "bindings/cpython/host_call.h"

#include "bindings/cpython/gil.h"

namespace pyacl::bindings {
namespace {

// A shorter run is over sooner than another thread could take the GIL.
constexpr double kKeepsGilNanoseconds = 5000;
constexpr size_t kMostArrangements = 6;

template <class Body>
void run_kernels(const cpu::Blocks& blocks, const Body& body) {
  blocks.nanoseconds() < kKeepsGilNanoseconds ? body() : without_gil(body);
}

Owned none() { return Owned(Py_NewRef(Py_None)); }

PyArray_Descr* descr(const Owned& dtype) { return reinterpret_cast<PyArray_Descr*>(dtype.get()); }

bool matches(PyArrayObject* array, const Shape& shape, const Owned& dtype) {
  return array && identity_of(PyArray_DESCR(array)) == identity_of(descr(dtype)) &&
         std::equal(shape.begin(), shape.end(), PyArray_DIMS(array),
                    PyArray_DIMS(array) + PyArray_NDIM(array));
}

Array fitting(PyObject* object, Access access, const Shape& shape, const Tensor& tensor) {
  Array array = array_of(object, access);
  if (!(array.shape == shape) || array.item_size != size_of(tensor.dtype))
    fail<ValueError>("an array does not fit the plan");
  return array;
}

}  // namespace

HostCall::HostCall(std::shared_ptr<LazyPlan> plan, const AxisOrder& spatial, int channel_axis,
                   const Shape& shape, PyObject* input_dtype, PyObject* output_dtype)
    : plan_(std::move(plan)),
      spatial_(spatial),
      channel_axis_(channel_axis),
      input_shape_(shape),
      output_shape_(shape),
      input_dtype_(Py_NewRef(dtype_of(input_dtype))),
      output_dtype_(Py_NewRef(dtype_of(output_dtype))),
      index_dtype_(reinterpret_cast<PyObject*>(
          PyArray_DescrFromType(plan_->outline.index_dtype == DType::u8 ? NPY_UINT8 : NPY_INT64))) {
  const Plan& outline = plan_->outline;
  bool fits = spatial.size() == plan_->rank &&
              PyDataType_ELSIZE(descr(output_dtype_)) == size_of(outline.output.dtype);
  for (int i = 0; fits && i < spatial.size(); ++i) {
    const int axis = spatial[i], planned = 3 - spatial.size() + i;
    fits = axis >= 0 && axis < shape.size() && shape[axis] == outline.input.size[planned];
    if (fits) output_shape_[axis] = outline.output.size[planned];
  }
  if (!fits) fail<ValueError>("the axes do not fit the plan");
}

Owned HostCall::run(PyObject* x, PyObject* out, PyObject* indices, const std::optional<AxisOrder>& order) {
  const Array input = fitting(x, Access::read, input_shape_, plan_->outline.input);
  const AxisOrder own = input.memory_order();
  if (order && !std::is_permutation(own.begin(), own.end(), order->begin(), order->end()))
    fail<ValueError>("an order must name each axis once");
  return run(input, order.value_or(own), out, indices, true);
}

Owned HostCall::run_if_ready(PyObject* x, PyObject* out) {
  if (kept_.empty() || plan_->outline.index_use == IndexUse::read) return none();
  if (!matches(as_ndarray(x), input_shape_, input_dtype_)) return none();
  if (out != Py_None) {
    PyArrayObject* array = as_ndarray(out);
    if (!matches(array, output_shape_, output_dtype_) || !PyArray_ISWRITEABLE(array)) return none();
    if (std::count(PyArray_STRIDES(array), PyArray_STRIDES(array) + PyArray_NDIM(array), 0) != 0)
      return none();
  }
  try {
    if (Owned result = out == Py_None ? run_by_shortcut(as_ndarray(x)) : nullptr) return result;
    const Array input = array_of(x);
    return run(input, input.memory_order(), out, Py_None, false);
  } catch (const MemoryError&) {  // the slower path tries again, and names the operator
    return none();
  }
}

Owned HostCall::run_by_shortcut(PyArrayObject* x) const {
  const bool is_plain =
      PyArray_ISNOTSWAPPED(x) && reinterpret_cast<uintptr_t>(PyArray_DATA(x)) % PyArray_ITEMSIZE(x) == 0;
  if (!shortcut_.blocks || !is_plain ||
      !std::equal(shortcut_.strides.begin(), shortcut_.strides.end(), PyArray_STRIDES(x)))
    return nullptr;
  const SharedBlocks blocks = shortcut_.blocks;
  Buffers buffers = shortcut_.buffers;
  Owned result = new_array(output_shape_, descr(output_dtype_), shortcut_.order);
  buffers.input.data = static_cast<std::byte*>(PyArray_DATA(x));
  buffers.output.data = static_cast<std::byte*>(PyArray_DATA(as_ndarray(result.get())));
  run_kernels(*blocks, [&] { blocks->run_whole(buffers); });
  return result;
}

Owned HostCall::run(const Array& input, const AxisOrder& order, PyObject* out, PyObject* indices,
                    bool may_configure) {
  const Plan& outline = plan_->outline;
  const auto given_or_new = [&](PyObject* given, const Owned& dtype) {
    return given == Py_None ? new_array(output_shape_, descr(dtype), order) : Owned(Py_NewRef(given));
  };
  Owned values = given_or_new(out, output_dtype_), positions;
  cpu::Arrays arrays{input, fitting(values.get(), Access::write, output_shape_, outline.output), {}};
  switch (outline.index_use) {
    case IndexUse::none: break;
    case IndexUse::read:
      arrays.indices = fitting(indices, Access::read, input_shape_, outline.indices());
      break;
    case IndexUse::written:
      positions = given_or_new(indices, index_dtype_);
      arrays.indices = fitting(positions.get(), Access::write, output_shape_, outline.indices());
  }

  if (!input_shape_.has(0)) {
    // Shared, as another thread may drop it while the kernels run.
    const SharedBlocks blocks = blocks_for(arrays, order, may_configure);
    if (!blocks) return none();
    if (out == Py_None && outline.index_use == IndexUse::none && order == input.memory_order()) {
      if (const auto buffers = blocks->whole_buffers(arrays))
        shortcut_ = {input.strides, order, blocks, *buffers};
    }
    run_kernels(*blocks, [&] { blocks->run(arrays); });
  }
  if (!positions) return values;
  Owned pair(PyTuple_Pack(2, values.get(), positions.get()));
  if (!pair) throw std::bad_alloc();
  return pair;
}

HostCall::SharedBlocks HostCall::blocks_for(const cpu::Arrays& arrays, AxisOrder memory_order,
                                            bool may_configure) {
  if (int* const channels = std::find(memory_order.begin(), memory_order.end(), channel_axis_);
      channels != memory_order.end())
    std::rotate(channels, channels + 1, memory_order.end());
  const cpu::Arrangement arrangement(*plan_->get(), spatial_, memory_order, arrays);
  for (const SharedBlocks& blocks : kept_)
    if (blocks->arrangement() == arrangement) return blocks;
  if (!may_configure) return nullptr;
  if (kept_.size() == kMostArrangements) kept_.erase(kept_.begin());
  const cpu::DefaultFloatModes modes;
  return kept_.emplace_back(std::make_shared<cpu::Blocks>(plan_->get(), spatial_, arrangement, arrays));
}

std::string HostCall::configure_dense() {
  if (input_shape_.has(0)) return "empty";
  const Plan& outline = plan_->outline;
  const AxisOrder order = cpu::row_major(input_shape_.size());
  const auto described = [&](const Shape& shape, const Tensor& tensor) {
    return Array{nullptr, size_of(tensor.dtype), false, shape,
                 cpu::dense_strides(shape, size_of(tensor.dtype), order)};
  };
  return blocks_for({described(input_shape_, outline.input), described(output_shape_, outline.output), {}},
                    order, true)
      ->kernel_name();
}

int64_t HostCall::table_bytes() const {
  int64_t bytes = plan_->table_bytes();
  for (const SharedBlocks& blocks : kept_) bytes += blocks->table_bytes();
  return bytes;
}

}  // namespace pyacl::bindings
