#include "bindings/cpython/gil.h"

#include <pthread.h>
#include <unistd.h>

#include "core/error.h"
#include "cpu/runtime/thread_pool.h"

namespace pyacl::bindings {
namespace {

unsigned long signal_thread;

bool handler_raised() {
  if (PyThread_get_thread_ident() != signal_thread) return false;
  const PyGILState_STATE state = PyGILState_Ensure();
  const bool raised = PyErr_Occurred() || PyErr_CheckSignals() != 0;
  PyGILState_Release(state);
  return raised;
}

}  // namespace

// During shutdown CPython ends a daemon thread that asks for the GIL by unwinding its stack, which
// would release our callers' Python objects without the GIL. The guard stops that unwinding.
void restore_thread(PyThreadState* state) {
  struct Guard {
    bool unwinding = true;
    ~Guard() {
      while (unwinding) pause();
    }
  } guard;
  PyEval_RestoreThread(state);
  guard.unwinding = false;
}

void look_for_data_loader() {
  static PyObject *const module_name = PyUnicode_InternFromString("torch.utils.data"),
                         *const function_name = PyUnicode_InternFromString("get_worker_info");
  PyObject* const module = PyDict_GetItem(PyImport_GetModuleDict(), module_name);
  if (!module || PyErr_Occurred()) return;
  PyObject* const info = PyObject_CallMethodNoArgs(module, function_name);
  if (!info) {  // the module is still being imported, or a signal's handler raised
    if (PyErr_ExceptionMatches(PyExc_AttributeError)) return PyErr_Clear();
    throw Interrupted();
  }
  if (info != Py_None) cpu::note_worker_process();
  Py_DECREF(info);
}

void watch_signals(unsigned long main_thread) {
  signal_thread = main_thread;
  // The thread that forks is the child's main thread.
  pthread_atfork(nullptr, nullptr, [] { signal_thread = PyThread_get_thread_ident(); });
  cpu::set_interrupt_check(handler_raised);
}

}  // namespace pyacl::bindings
