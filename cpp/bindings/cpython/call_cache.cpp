#include "bindings/cpython/call_cache.h"

#include <list>
#include <string>
#include <unordered_map>

#include "bindings/cpython/exceptions.h"

namespace pyacl::bindings {
namespace {

constexpr size_t kMostEntries = 512;
constexpr int64_t kMostBytes = 32 << 20;

struct Entry {
  std::string key;
  PyObject *job, *owners;
  std::shared_ptr<HostCall> call;
  int64_t bytes;
};

struct Cache {
  std::list<Entry> entries;  // the most recently used first
  std::unordered_map<std::string_view, std::list<Entry>::iterator> by_key;
  int64_t bytes = 0;
};

// Never destroyed: Python objects must not be released after the interpreter has gone.
Cache& cache = *new Cache;

const Entry* find(const CallKey& key) {
  const auto found = key.is_valid() ? cache.by_key.find(key.bytes()) : cache.by_key.end();
  if (found == cache.by_key.end()) return nullptr;
  cache.entries.splice(cache.entries.begin(), cache.entries, found->second);
  return &*found->second;
}

// Releasing a Python object may run any code, so the cache is made whole first.
void drop(std::list<Entry>::iterator position) {
  cache.by_key.erase(position->key);
  cache.bytes -= position->bytes;
  const Entry entry = std::move(*position);
  cache.entries.erase(position);
  Py_DECREF(entry.job);
  Py_DECREF(entry.owners);
}

bool names_cpu(PyObject* device) {
  return device == Py_None ||
         (PyUnicode_CheckExact(device) && PyUnicode_CompareWithASCIIString(device, "cpu") == 0);
}

}  // namespace

PyObject* find_job(const CallKey& key) {
  const Entry* entry = find(key);
  return entry ? entry->job : Py_None;
}

void keep_job(const CallKey& key, PyObject* job, std::shared_ptr<HostCall> call, int64_t bytes,
              PyObject* owners) {
  if (!key.is_valid()) return;
  while (find(key)) drop(cache.entries.begin());
  bytes += int64_t(key.bytes().size());
  if (bytes > kMostBytes) return;
  cache.entries.push_front(
      {std::string(key.bytes()), Py_NewRef(job), Py_NewRef(owners), std::move(call), bytes});
  cache.by_key.emplace(cache.entries.front().key, cache.entries.begin());
  cache.bytes += bytes;
  while (cache.entries.size() > kMostEntries || cache.bytes > kMostBytes)
    drop(std::prev(cache.entries.end()));
}

void clear_jobs() {
  while (!cache.entries.empty()) drop(cache.entries.begin());
}

CacheUse cache_use() { return {int64_t(cache.entries.size()), cache.bytes}; }

PyObject* dispatch(PyObject*, PyObject* const* arguments, Py_ssize_t count) {
  if (count < 5) return PyErr_Format(PyExc_TypeError, "dispatch takes 5 arguments or more, not %zd", count);
  PyObject *function = arguments[0], *x = arguments[1], *out = arguments[2], *device = arguments[3];

  PyArrayObject* array = as_ndarray(x);
  const Entry* entry = array && names_cpu(device)
                           ? find(CallKey(function, PyArray_DIMS(array), PyArray_NDIM(array),
                                          PyArray_DESCR(array), arguments[4]))
                           : nullptr;
  if (entry && entry->call) {
    // Another thread may drop the entry while the kernel runs.
    const std::shared_ptr<HostCall> call = entry->call;
    try {
      if (Owned result = call->run_if_ready(x, out); result.get() != Py_None) return result.release();
    } catch (const std::exception& error) {
      try {
        set_python_error(std::current_exception());
      } catch (const std::exception&) {
        PyErr_SetString(PyExc_RuntimeError, error.what());
      }
      return nullptr;
    }
  }
  return PyObject_Vectorcall(function, arguments + 1, count - 1, nullptr);
}

}  // namespace pyacl::bindings
