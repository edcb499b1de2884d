// CPU kernels, run on NumPy arrays.
#pragma once

#include <memory>

#include "bindings/cpython/ndarray.h"
#include "cpu/kernel.h"
#include "plan/plan.h"

namespace pyacl::bindings {

// What a kernel does with Buffers::indices.
enum class Indices { none, written, read };

struct HostKernel {
  std::shared_ptr<const Plan> plan;
  std::unique_ptr<const cpu::Kernel> kernel;
  Indices indices = Indices::none;
  int64_t table_bytes = 0;

  // Releases the GIL, unless the job is over sooner than another thread could take it.
  void run(const Buffers& buffers) const;

  // Refuses arrays that do not fold to the plan's tensors. `index_array` is None without indices.
  void run(Folding folding, PyObject* input, PyObject* output, PyObject* index_array) const;
};

// A whole call with no Python in it, for the common case: NumPy arrays that fold once their
// axes are put in `order`.
struct DirectCall {
  std::shared_ptr<const HostKernel> kernel;
  AxisOrder order;
  Folding folding;
  Shape input_shape, output_shape;
  const NdType *input_type, *output_type, *index_type;  // their owner keeps them alive

  // The result, or None if the call is not of the common case and nothing was done.
  PyObject* operator()(PyObject* x, PyObject* out) const;
};

}  // namespace pyacl::bindings
