// From the core's exceptions to Python's.
#pragma once

#include <Python.h>

#include <exception>

namespace pyacl::bindings {

// pyacl.DeviceError, or null with a Python error set. A borrowed reference.
PyObject* device_error_type();

// Sets the Python error that stands for `error`. One that is not the core's is thrown again.
void set_python_error(std::exception_ptr error);

}  // namespace pyacl::bindings
