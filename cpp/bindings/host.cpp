// Running plans on host arrays: kernels, direct calls and the cache of both.
#include <numeric>

#include "bindings/bindings.h"
#include "bindings/cpython/call_cache.h"
#include "bindings/cpython/dlpack.h"
#include "bindings/cpython/strided_copy.h"
#include "cpu/kernel_table.h"

namespace pyacl::bindings {
namespace {

const NdType& as_dtype(py::handle object) {
  const NdType* dtype = NdType::from(object.ptr());
  if (!dtype) fail<TypeError>("expected a NumPy dtype");
  return *dtype;
}

py::object checked(PyObject* result) {
  if (!result) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

template <class PlanType>
std::shared_ptr<HostKernel> configure(std::shared_ptr<PlanType> plan) {
  auto host = std::make_shared<HostKernel>();
  host->kernel = cpu::configure(*plan);
  host->table_bytes = host->kernel->table_bytes();
  if constexpr (std::is_same_v<PlanType, PoolPlan>) {
    if (plan->with_indices()) host->indices = Indices::written;
  }
  if constexpr (std::is_same_v<PlanType, UnpoolPlan>) host->indices = Indices::read;
  host->plan = std::move(plan);
  return host;
}

// A DirectCall that keeps its dtypes alive.
struct OwningCall : DirectCall {
  py::object dtypes;
};

const AxisOrder& checked_order(const AxisOrder& order, const Shape& shape) {
  AxisOrder axes(std::min<size_t>(shape.size(), kMostAxes));
  std::iota(axes.begin(), axes.end(), 0);
  if (!order.empty() && (order.size() != shape.size() ||
                         !std::is_permutation(order.begin(), order.end(), axes.begin(), axes.end()))) {
    fail<ValueError>("order must name each axis once");
  }
  return order;
}

std::shared_ptr<OwningCall> direct_call(std::shared_ptr<HostKernel> kernel, const AxisOrder& order,
                                        int first_spatial, int rank, const Shape& input_shape,
                                        const Shape& output_shape, py::tuple dtypes) {
  if (kernel->indices == Indices::read) fail<ValueError>("a direct call takes one array");
  return std::make_shared<OwningCall>(OwningCall{{std::move(kernel),
                                                  checked_order(order, input_shape),
                                                  {first_spatial, rank},
                                                  input_shape,
                                                  output_shape,
                                                  &as_dtype(dtypes[0]),
                                                  &as_dtype(dtypes[1]),
                                                  &as_dtype(dtypes[2])},
                                                 dtypes});
}

CallKey key_of(py::handle function, const Shape& shape, py::handle dtype, py::handle arguments) {
  return {function.ptr(), shape.data(), int(shape.size()), as_dtype(dtype), arguments.ptr()};
}

void bind_kernels(py::module_& module) {
  py::class_<HostKernel, std::shared_ptr<HostKernel>>(module, "Kernel")
      .def_property_readonly("name", [](const HostKernel& host) { return host.kernel->name; })
      .def_readonly("table_bytes", &HostKernel::table_bytes)
      .def("run", [](const HostKernel& host, int first_spatial, int rank, py::handle input, py::handle output,
                     py::handle indices) {
        host.run({first_spatial, rank}, input.ptr(), output.ptr(), indices.ptr());
      });
  module.def("configure", &configure<PoolPlan>)
      .def("configure", &configure<ScalePlan>)
      .def("configure", &configure<ElementwisePlan>)
      .def("configure", &configure<PadPlan>)
      .def("configure", &configure<UnpoolPlan>);

  py::class_<OwningCall, std::shared_ptr<OwningCall>>(module, "DirectCall")
      .def(py::init(&direct_call))
      .def("run", [](const OwningCall& call, py::handle x, py::handle out) {
        return checked(call(x.ptr(), out.ptr()));
      });
}

void bind_arrays(py::module_& module) {
  module.def(
      "empty",
      [](const Shape& shape, py::handle dtype, const AxisOrder& order) {
        return checked(new_array(shape, as_dtype(dtype), checked_order(order, shape)));
      },
      py::arg("shape"), py::arg("dtype"), py::arg("order") = py::tuple());
  module.def("copy", [](py::handle target, py::handle source) {
    const NdArray *to = NdArray::from(target.ptr()), *from = NdArray::from(source.ptr());
    if (!to || !from || !to->is_writable() || to->dtype->item_size != from->dtype->item_size ||
        !std::equal(to->shape, to->shape + to->ndim, from->shape, from->shape + from->ndim)) {
      fail<ValueError>("a copy needs two arrays of one shape and item size");
    }
    copy_strided(*to, *from);
  });
  module.def("relabel_bfloat16", [](py::handle capsule) { return relabel_bfloat16(capsule.ptr()); });
  module.def("folds", [](py::handle object, int first_spatial, int rank) {
    const NdArray* array = NdArray::from(object.ptr());
    return array && first_spatial >= 0 && rank >= 0 && first_spatial + rank <= array->ndim &&
           fold(*array, {first_spatial, rank});
  });
}

void bind_cache(py::module_& module) {
  module.def("find_job", [](py::handle function, const Shape& shape, py::handle dtype, py::handle arguments) {
    return py::reinterpret_borrow<py::object>(find_job(key_of(function, shape, dtype, arguments)));
  });
  module.def("keep_job", [](py::handle function, const Shape& shape, py::handle dtype, py::handle arguments,
                            py::handle job, std::shared_ptr<OwningCall> direct, int64_t bytes) {
    keep_job(key_of(function, shape, dtype, arguments), job.ptr(), std::move(direct), bytes,
             py::make_tuple(function, dtype, arguments).ptr());
  });
  module.def("clear_cache", &clear_jobs);
  module.def("cache_use", [] { return std::pair(cache_use().entries, cache_use().bytes); });
  module.def("set_quant_type", [](py::type type) { set_quant_type(type.ptr()); });

  // pybind11's own dispatch would be a fifth of a small call's time.
  static PyMethodDef methods[] = {
      {"dispatch", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(dispatch)), METH_FASTCALL,
       nullptr},
      {}};
  if (PyModule_AddFunctions(module.ptr(), methods) != 0) throw py::error_already_set();
}

}  // namespace

void bind_host(py::module_& module) {
  bind_kernels(module);
  bind_arrays(module);
  bind_cache(module);
}

}  // namespace pyacl::bindings
