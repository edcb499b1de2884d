#include "bindings/cpython/host_kernel.h"

#include "bindings/cpython/gil.h"
#include "cpu/kernel_table.h"

namespace pyacl::bindings {
namespace {

constexpr double kKeepsGilNanoseconds = 5000;

struct Release {
  void operator()(PyObject* object) const { Py_DECREF(object); }
};
using Owned = std::unique_ptr<PyObject, Release>;

View checked_view(PyObject* object, Folding folding, const Tensor& tensor, bool written) {
  const NdArray* array = NdArray::from(object);
  const bool fits = array && folds_to(*array, folding, tensor) && (!written || array->is_writable());
  const std::optional<View> view = fits ? fold(*array, folding) : std::nullopt;
  if (!view) fail<ValueError>("an array does not fit the kernel's plan");
  return *view;
}

View dense_view(const Owned& array, const Tensor& tensor) {
  return View::dense(NdArray::from(array.get())->data, tensor);
}

Tensor as_indices(Tensor tensor) {
  tensor.dtype = DType::i64;
  return tensor;
}

// The slower path tries again, and explains a failure.
PyObject* decline() {
  PyErr_Clear();
  Py_RETURN_NONE;
}

}  // namespace

void HostKernel::run(const Buffers& buffers) const {
  if (double(kernel->units) * kernel->unit_nanoseconds < kKeepsGilNanoseconds) {
    cpu::run(*kernel, buffers);
  } else {
    without_gil([&] { cpu::run(*kernel, buffers); });
  }
}

void HostKernel::run(Folding folding, PyObject* input, PyObject* output, PyObject* index_array) const {
  Buffers buffers;
  buffers.input = checked_view(input, folding, plan->input, false);
  buffers.output = checked_view(output, folding, plan->output, true);
  if (indices != Indices::none) {
    const bool written = indices == Indices::written;
    buffers.indices =
        checked_view(index_array, folding, as_indices(written ? plan->output : plan->input), written);
  }
  run(buffers);
}

PyObject* DirectCall::operator()(PyObject* x, PyObject* out) const {
  const NdArray* input = NdArray::from(x);
  if (!input || !input->has(input_shape, *input_type)) return decline();
  const std::optional<View> input_view = fold(*Transposed(*input, order), folding);
  if (!input_view) return decline();

  const Tensor& tensor = kernel->plan->output;
  if (out != Py_None) {
    const NdArray* output = NdArray::from(out);
    if (!output || !output->has(output_shape, *output_type) || !output->is_writable()) return decline();
    const std::optional<View> output_view = fold(*Transposed(*output, order), folding);
    if (!output_view || !output_view->is_dense(tensor) || output->may_overlap(*input)) return decline();
  }
  Owned result(out == Py_None ? new_array(output_shape, *output_type, order) : Py_NewRef(out));
  if (!result) return decline();

  if (kernel->indices == Indices::none) {
    kernel->run({*input_view, dense_view(result, tensor), {}});
    return result.release();
  }
  const Owned indices(new_array(output_shape, *index_type, order));
  if (!indices) return decline();
  kernel->run({*input_view, dense_view(result, tensor), dense_view(indices, as_indices(tensor))});
  return PyTuple_Pack(2, result.get(), indices.get());
}

}  // namespace pyacl::bindings
