#include "bindings/cpython/exceptions.h"

#include <new>

#include "core/error.h"

namespace pyacl::bindings {

PyObject* device_error_type() {
  static PyObject* const type =
      PyErr_NewExceptionWithDoc("pyacl.DeviceError",
                                "A device is missing, or cannot do what was asked.\n\n"
                                ">>> try:\n"
                                "...     pyacl.floor([1.5], device=\"opencl:99\")\n"
                                "... except pyacl.DeviceError:\n"
                                "...     print(\"no such device\")\n"
                                "no such device\n",
                                PyExc_RuntimeError, nullptr);
  return type;
}

void set_python_error(std::exception_ptr error) {
  try {
    std::rethrow_exception(error);
  } catch (const ValueError& caught) {
    PyErr_SetString(PyExc_ValueError, caught.what());
  } catch (const TypeError& caught) {
    PyErr_SetString(PyExc_TypeError, caught.what());
  } catch (const MemoryError& caught) {
    PyErr_SetString(PyExc_MemoryError, caught.what());
  } catch (const DeviceError& caught) {
    PyErr_SetString(device_error_type(), caught.what());
  } catch (const std::bad_alloc&) {
    PyErr_SetString(PyExc_MemoryError, "out of memory");
  } catch (const Interrupted&) {
    if (!PyErr_Occurred()) PyErr_SetNone(PyExc_KeyboardInterrupt);
  }
}

}  // namespace pyacl::bindings
