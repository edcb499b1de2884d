// The parts of the extension module.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

namespace pyacl::bindings {

namespace py = pybind11;

void bind_plans(py::module_& module);
void bind_pool_shares(py::module_& module);
void bind_host(py::module_& module);
void bind_preprocess(py::module_& module);
void bind_gpu(py::module_& module);

}  // namespace pyacl::bindings
