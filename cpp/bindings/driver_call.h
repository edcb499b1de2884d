// Calls into an OpenCL or CUDA driver.
#pragma once

#include <atomic>

#include "bindings/cpython/gil.h"
#include "cpu/runtime/float_state.h"

namespace pyacl::bindings {

// The process waits for these before it exits.
inline std::atomic<int> driver_calls_in_flight{0};

// Calls `body` without the GIL, as drivers may compile or wait.
template <class Body>
void call_driver(const Body& body) {
  struct Departure {
    ~Departure() { --driver_calls_in_flight; }
  };
  ++driver_calls_in_flight;
  release_gil_for([&] {
    const Departure departure;
    const cpu::DefaultFloatModes modes;  // recipes round weights
    body();
  });
}

}  // namespace pyacl::bindings
