// Host arrays: running plans on them, making and copying them, and the cache of jobs.
#include "bindings/arguments.h"
#include "bindings/cpython/arrow.h"
#include "bindings/cpython/call_cache.h"
#include "bindings/cpython/dlpack.h"
#include "bindings/cpython/gil.h"
#include "bindings/cpython/result_memory.h"
#include "cpu/arrays/copy.h"

namespace pyacl::bindings {
namespace {

template <class T>
cpu::AxisList<T> list_from(const py::tuple& entries) {
  if (entries.size() > cpu::kMostAxes) fail<ValueError>("an array has at most ", cpu::kMostAxes, " axes");
  cpu::AxisList<T> list;
  for (const py::handle entry : entries) list.push_back(entry.cast<T>());
  return list;
}

template <class T>
py::tuple as_tuple(const cpu::AxisList<T>& list) {
  py::tuple entries(list.size());
  for (int i = 0; i < list.size(); ++i) entries[i] = list[i];
  return entries;
}

py::object as_object(Owned owned) { return py::reinterpret_steal<py::object>(owned.release()); }

void bind_calls(py::module_& module) {
  py::class_<HostCall, std::shared_ptr<HostCall>>(module, "HostCall", py::is_final())
      .def(py::init([](std::shared_ptr<LazyPlan> plan, const py::tuple& spatial,
                       std::optional<int> channel_axis, const py::tuple& shape, py::handle input_dtype,
                       py::handle output_dtype) {
        return std::make_shared<HostCall>(std::move(plan), list_from<int>(spatial), channel_axis.value_or(-1),
                                          list_from<int64_t>(shape), input_dtype.ptr(), output_dtype.ptr());
      }))
      .def_property_readonly("output_shape",
                             [](const HostCall& call) { return as_tuple(call.output_shape()); })
      .def_property_readonly("table_bytes", &HostCall::table_bytes)
      .def("configure_dense", &HostCall::configure_dense)
      .def("run",
           [](HostCall& call, py::handle x, py::handle out, py::handle indices,
              const std::optional<py::tuple>& order) {
             return as_object(call.run(x.ptr(), out.ptr(), indices.ptr(),
                                       order ? std::optional(list_from<int>(*order)) : std::nullopt));
           })
      .def("run_if_ready", [](HostCall& call, py::handle x, py::handle out) {
        return as_object(call.run_if_ready(x.ptr(), out.ptr()));
      });
}

void bind_arrays(py::module_& module) {
  module.def(
      "empty",
      [](const py::tuple& sizes, py::handle dtype, py::handle like) {
        const Shape shape = list_from<int64_t>(sizes);
        const AxisOrder order =
            like.is_none() ? cpu::row_major(shape.size()) : array_of(like.ptr()).memory_order();
        if (order.size() != shape.size()) fail<ValueError>("like must have as many axes as shape");
        return as_object(new_array(shape, dtype_of(dtype.ptr()), order));
      },
      py::arg("shape"), py::arg("dtype"), py::arg("like") = py::none());
  module.def("borrowed", [](py::handle owner, uintptr_t address, const py::tuple& shape,
                            const py::tuple& strides, py::handle dtype, bool is_new) {
    Owned array = borrowed_array(owner.ptr(), reinterpret_cast<void*>(address), list_from<int64_t>(shape),
                                 list_from<int64_t>(strides), dtype_of(dtype.ptr()));
    if (is_new) advise_huge_pages(reinterpret_cast<void*>(address), PyArray_NBYTES(as_ndarray(array.get())));
    return as_object(std::move(array));
  });
  module.def("memory_order", [](py::handle array) { return as_tuple(array_of(array.ptr()).memory_order()); });
  module.def("copy", [](py::handle target, py::handle source) {
    const Array to = array_of(target.ptr(), Access::write), from = array_of(source.ptr());
    if (!(to.shape == from.shape) || to.item_size != from.item_size || 8 % std::max(to.item_size, 1) != 0)
      fail<ValueError>("a copy needs two arrays of one shape and item size");
    without_gil([&] { cpu::copy(to, from); });
  });
  module.def("arrow_bytes", [](py::handle capsule, int64_t item_size) {
    return as_object(arrow_bytes(capsule.ptr(), item_size));
  });
  module.def("mark_exported",
             [](py::handle capsule, bool is_bfloat16) { mark_exported(capsule.ptr(), is_bfloat16); });
  module.def("row_major_address", [](py::handle capsule) { return row_major_address(capsule.ptr()); });
  module.def("prepare_capsule", [](py::handle capsule) {
    const CapsuleFacts facts = prepare_capsule(capsule.ptr());
    return std::pair(facts.is_bfloat16, facts.is_writable);
  });
}

CallKey key_of(py::handle function, const py::tuple& sizes, py::handle dtype, py::handle arguments) {
  const auto shape = list_from<npy_intp>(sizes);
  return {function.ptr(), shape.begin(), shape.size(), dtype_of(dtype.ptr()), arguments.ptr()};
}

void bind_cache(py::module_& module) {
  module.def("find_job",
             [](py::handle function, const py::tuple& shape, py::handle dtype, py::handle arguments) {
               const CallKey key = key_of(function, shape, dtype, arguments);
               return py::make_tuple(py::handle(find_job(key)), key.is_valid());
             });
  module.def(
      "keep_job", [](py::handle function, const py::tuple& shape, py::handle dtype, py::handle arguments,
                     py::handle job, std::shared_ptr<HostCall> call, int64_t bytes) {
        // The key holds the addresses of these. Other arguments may be views of large arrays.
        py::list owners = py::make_tuple(function, dtype);
        for (const py::handle argument : arguments)
          if (is_known_by_address(argument.ptr())) owners.append(argument);
        keep_job(key_of(function, shape, dtype, arguments), job.ptr(), std::move(call), bytes, owners.ptr());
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
  bind_calls(module);
  bind_arrays(module);
  bind_cache(module);
}

}  // namespace pyacl::bindings
