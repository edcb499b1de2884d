#define PYACL_IMPORTS_NUMPY
#include "bindings/cpython/ndarray.h"

#include "bindings/cpython/result_memory.h"
#include "core/error.h"

namespace pyacl::bindings {
namespace {

static_assert(cpu::kMostAxes == NPY_MAXDIMS);

// Smaller results are not worth the 0.2 us that it takes to change NumPy's allocator.
constexpr double kAlignedFromBytes = 16 << 10;

PyObject* memory_handler;

// Makes NumPy allocate with `memory_handler` while it lives.
class OwnAllocator {
 public:
  OwnAllocator() : usual_(PyDataMem_SetHandler(memory_handler)) {
    if (!usual_) throw std::bad_alloc();
  }
  ~OwnAllocator() { Py_XDECREF(PyDataMem_SetHandler(usual_.get())); }

 private:
  Owned usual_;
};

}  // namespace

bool import_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) return false;
  memory_handler = PyCapsule_New(result_memory_handler(), "mem_handler", nullptr);
  return memory_handler != nullptr;
}

Array array_of(PyObject* object, Access access) {
  PyArrayObject* array = as_ndarray(object);
  if (!array) fail<TypeError>("expected a numpy.ndarray");
  if (access == Access::write && !PyArray_ISWRITEABLE(array)) fail<TypeError>("expected a writable array");
  const npy_intp *shape = PyArray_DIMS(array), *strides = PyArray_STRIDES(array);
  return {static_cast<std::byte*>(PyArray_DATA(array)),
          int(PyArray_ITEMSIZE(array)),
          PyArray_ISBYTESWAPPED(array),
          {shape, shape + PyArray_NDIM(array)},
          {strides, strides + PyArray_NDIM(array)}};
}

PyArray_Descr* dtype_of(PyObject* object) {
  if (!PyArray_DescrCheck(object)) fail<TypeError>("expected a NumPy dtype");
  return reinterpret_cast<PyArray_Descr*>(object);
}

Owned borrowed_array(PyObject* owner, void* address, const Shape& shape, const Shape& strides,
                     PyArray_Descr* dtype) {
  if (shape.size() != strides.size()) fail<ValueError>("there must be a stride for each axis");
  if (!address && !shape.has(0)) fail<TypeError>("an array has elements, but no memory");
  const cpu::AxisList<npy_intp> sizes(shape.begin(), shape.end());
  cpu::AxisList<npy_intp> steps;
  for (const int64_t stride : strides) steps.push_back(stride * PyDataType_ELSIZE(dtype));
  static std::byte nothing[16];  // given no address, NumPy would allocate
  Py_INCREF(dtype);
  Owned array(PyArray_NewFromDescr(&PyArray_Type, dtype, sizes.size(), sizes.begin(), steps.begin(),
                                   address ? address : nothing, NPY_ARRAY_WRITEABLE, nullptr));
  if (!array || PyArray_SetBaseObject(as_ndarray(array.get()), Py_NewRef(owner)) != 0) throw std::bad_alloc();
  return array;
}

Owned new_array(const Shape& shape, PyArray_Descr* dtype, const AxisOrder& order) {
  const int item_size = int(PyDataType_ELSIZE(dtype));
  double bytes = item_size;
  for (const int64_t size : shape) bytes *= double(size);
  const cpu::AxisList<npy_intp> sizes(shape.begin(), shape.end());
  const auto dense = cpu::dense_strides(shape, item_size, order);
  const cpu::AxisList<npy_intp> strides(dense.begin(), dense.end());

  std::optional<OwnAllocator> allocator;
  if (bytes >= kAlignedFromBytes) allocator.emplace();
  Py_INCREF(dtype);
  Owned array(PyArray_NewFromDescr(&PyArray_Type, dtype, sizes.size(), sizes.begin(), strides.begin(),
                                   nullptr, 0, nullptr));
  if (array) return array;
  PyErr_Clear();
  std::string text;
  for (const int64_t size : shape) text += (text.empty() ? "" : ", ") + to_text(size);
  fail<MemoryError>("no memory for the result: its shape, (", text, "), takes ", bytes, " bytes");
}

}  // namespace pyacl::bindings
