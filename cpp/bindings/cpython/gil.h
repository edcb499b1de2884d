// Running native code while other Python threads go on.
#pragma once

#include <Python.h>

#include <exception>

#include "cpu/runtime/thread_pool.h"

namespace pyacl::bindings {

// Takes the GIL back. If the interpreter is shutting down, the calling thread sleeps for good.
void restore_thread(PyThreadState* state);

// Calls `body`, which must not touch Python objects, with the GIL released.
template <class Body>
void release_gil_for(Body&& body) {
  std::exception_ptr error;
  PyThreadState* state = PyEval_SaveThread();
  try {
    body();
  } catch (...) {
    error = std::current_exception();
  }
  restore_thread(state);
  if (error) std::rethrow_exception(error);
}

// A worker of torch's data loader gets one thread, as torch's own kernels do. It becomes one only after it
// has imported and unpickled its data set, so each call that may use threads looks.
void look_for_data_loader();

// The same for a body that may use the thread pool.
template <class Body>
void without_gil(Body&& body) {
  look_for_data_loader();
  cpu::restart_interrupt_clock();
  release_gil_for(body);
}

// Lets signal handlers run during long calls on the main thread, so that Ctrl-C ends them.
void watch_signals(unsigned long main_thread);

}  // namespace pyacl::bindings
