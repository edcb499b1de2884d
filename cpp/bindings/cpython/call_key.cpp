#include "bindings/cpython/call_key.h"

#include <cstring>

namespace pyacl::bindings {
namespace {

constexpr int kDeepestNesting = 5;
constexpr size_t kLongestKey = 32 << 10;

PyTypeObject* quant_type;
PyObject* quant_identity;

}  // namespace

void set_quant_type(PyObject* type) {
  quant_type = reinterpret_cast<PyTypeObject*>(Py_NewRef(type));
  quant_identity = PyUnicode_InternFromString("_identity");
}

inline void CallKey::append(const void* data, size_t size) {
  if (size > sizeof buffer_ - size_) {
    append_long(data, size);
  } else if (size != 0) {
    std::memcpy(buffer_ + size_, data, size);
    size_ += size;
  }
}

void CallKey::append_long(const void* data, size_t size) {
  if (overflow_.empty()) overflow_.assign(buffer_, size_);
  size_ = sizeof buffer_;
  valid_ &= overflow_.size() + size <= kLongestKey;
  if (valid_) overflow_.append(static_cast<const char*>(data), size);
}

template <class T>
inline void CallKey::append(char tag, T value) {
  append(&tag, 1);
  append(&value, sizeof value);
}

CallKey::CallKey(PyObject* function, const npy_intp* shape, int ndim, PyArray_Descr* dtype,
                 PyObject* arguments) {
  append(char(ndim), function);
  append(PyDataType_ISNOTSWAPPED(dtype), identity_of(dtype));
  append(shape, size_t(ndim) * sizeof *shape);
  append_value(arguments, 0);
}

void CallKey::append_value(PyObject* value, int depth) {
  if (value == Py_None || PyBool_Check(value)) {
    append(value == Py_None ? "N" : value == Py_True ? "T" : "F", 1);
  } else if (PyLong_CheckExact(value)) {
    int overflow;
    const long long number = PyLong_AsLongLongAndOverflow(value, &overflow);
    if (overflow) return append_rare_value(value, depth);
    number == int8_t(number) ? append('b', int8_t(number)) : append('i', number);
  } else if (PyUnicode_CheckExact(value) && PyUnicode_IS_COMPACT_ASCII(value)) {
    append('s', uint16_t(PyUnicode_GET_LENGTH(value)));
    append(PyUnicode_DATA(value), size_t(PyUnicode_GET_LENGTH(value)));
  } else if (PyFloat_CheckExact(value)) {
    append('f', PyFloat_AS_DOUBLE(value));
  } else if ((PyTuple_Check(value) || PyList_CheckExact(value)) && depth < kDeepestNesting) {
    append('(', uint16_t(PySequence_Fast_GET_SIZE(value)));
    for (Py_ssize_t i = 0; valid_ && i < PySequence_Fast_GET_SIZE(value); ++i) {
      append_value(PySequence_Fast_GET_ITEM(value, i), depth + 1);
    }
  } else {
    append_rare_value(value, depth);
  }
}

void CallKey::append_rare_value(PyObject* value, int depth) {
  Py_buffer scalar;
  if (Py_TYPE(value) == quant_type) {
    append("Q", 1);
    PyObject* identity = PyObject_GetAttr(value, quant_identity);
    identity ? append_value(identity, kDeepestNesting - 1) : void(valid_ = false);
    Py_XDECREF(identity);
  } else if (PyLong_CheckExact(value)) {
    append('u', PyLong_AsUnsignedLongLong(value));
    valid_ &= !PyErr_Occurred();
  } else if (PyArrayObject* array = as_ndarray(value)) {
    append_array(array);
  } else if (depth == 1 && is_known_by_address(value)) {
    append('@', value);
  } else if (PyArray_IsScalar(value, Generic) && !PyType_HasFeature(Py_TYPE(value), Py_TPFLAGS_HEAPTYPE) &&
             PyObject_GetBuffer(value, &scalar, PyBUF_SIMPLE) == 0) {
    append('n', Py_TYPE(value));
    append('#', scalar.len);
    append(scalar.buf, size_t(scalar.len));
    PyBuffer_Release(&scalar);
  } else {
    valid_ = false;
  }
  if (!valid_) PyErr_Clear();
}

void CallKey::append_array(PyArrayObject* array) {
  valid_ &= PyArray_ISNUMBER(array) && PyArray_ISCARRAY_RO(array);
  if (!valid_) return;
  append('a', PyArray_TYPE(array));
  append('#', PyArray_NDIM(array));
  append(PyArray_DIMS(array), PyArray_NDIM(array) * sizeof(npy_intp));
  append(PyArray_DATA(array), PyArray_NBYTES(array));
}

}  // namespace pyacl::bindings
