// The bytes that identify a call in the plan cache.
#pragma once

#include <string>
#include <string_view>

#include "bindings/cpython/ndarray.h"

namespace pyacl::bindings {

inline bool is_known_by_address(PyObject* argument) {
  return PyType_Check(argument) || PyArray_DescrCheck(argument);
}

// Equal keys mean equal types too, as 2, 2.0 and True do not pass the same checks. A key holds the
// addresses of `function`, `dtype` and those arguments: keep them alive with it.
class CallKey {
 public:
  CallKey(PyObject* function, const npy_intp* shape, int ndim, PyArray_Descr* dtype, PyObject* arguments);

  // False if an argument is of a type that we cannot compare by value, or is absurdly long.
  bool is_valid() const { return valid_; }
  std::string_view bytes() const { return overflow_.empty() ? std::string_view(buffer_, size_) : overflow_; }

 private:
  void append(const void* data, size_t size);
  template <class T>
  void append(char tag, T value);
  void append_long(const void* data, size_t size);
  void append_value(PyObject* value, int depth);
  void append_rare_value(PyObject* value, int depth);
  void append_array(PyArrayObject* array);

  char buffer_[1024];
  size_t size_ = 0;
  std::string overflow_;  // all of a key that is too long for the buffer
  bool valid_ = true;
};

// Instances of `type` are keyed by their `scale` and `zero_point`.
void set_quant_type(PyObject* type);

}  // namespace pyacl::bindings
