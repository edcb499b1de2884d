// The jobs of the functions' recent calls. The GIL guards it.
#pragma once

#include "bindings/cpython/call_key.h"
#include "bindings/cpython/host_call.h"

namespace pyacl::bindings {

// The Python job kept under `key`, or None. A borrowed reference.
PyObject* find_job(const CallKey& key);

// Keeps `job`, whose tables take `bytes`, and drops the least recently used ones to stay in bounds.
// `call` may be null. `owners` keeps alive what the key refers to.
void keep_job(const CallKey& key, PyObject* job, std::shared_ptr<HostCall> call, int64_t bytes,
              PyObject* owners);

void clear_jobs();

struct CacheUse {
  int64_t entries, bytes;
};
CacheUse cache_use();

// dispatch(function, x, out, device, arguments), with CPython's METH_FASTCALL convention. It runs the
// cached HostCall if that is ready, and else calls function(x, out, device, arguments).
PyObject* dispatch(PyObject* module, PyObject* const* arguments, Py_ssize_t count);

}  // namespace pyacl::bindings
