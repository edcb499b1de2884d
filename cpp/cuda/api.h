// The part of CUDA's driver API that we use, declared here so that building needs no CUDA toolkit.
// tests/test_cuda.py checks every line against NVIDIA's header.
#pragma once

#include <cstddef>

struct CUctx_st;
struct CUmod_st;
struct CUfunc_st;
struct CUstream_st;
struct CUevent_st;

// Each returns a status, which is 0 for success. Enums are ints.
#define PYACL_CUDA_FUNCTIONS(X)                                                                       \
  X(Init, , unsigned)                                                                                 \
  X(GetErrorName, , int, const char**)                                                                \
  X(DeviceGet, , int*, int)                                                                           \
  X(DriverGetVersion, , int*)                                                                         \
  X(DeviceGetName, , char*, int, int)                                                                 \
  X(DeviceGetAttribute, , int*, int, int)                                                             \
  X(DeviceTotalMem, _v2, size_t*, int)                                                                \
  X(DevicePrimaryCtxRetain, , CUctx_st**, int)                                                        \
  X(CtxPushCurrent, _v2, CUctx_st*)                                                                   \
  X(CtxPopCurrent, _v2, CUctx_st**)                                                                   \
  X(ThreadExchangeStreamCaptureMode, , int*)                                                          \
  X(ModuleLoadData, , CUmod_st**, const void*)                                                        \
  X(ModuleGetFunction, , CUfunc_st**, CUmod_st*, const char*)                                         \
  X(ModuleUnload, , CUmod_st*)                                                                        \
  X(FuncGetAttribute, , int*, int, CUfunc_st*)                                                        \
  X(EventCreate, , CUevent_st**, unsigned)                                                            \
  X(EventRecord, , CUevent_st*, CUstream_st*)                                                         \
  X(EventQuery, , CUevent_st*)                                                                        \
  X(EventDestroy, _v2, CUevent_st*)                                                                   \
  X(MemAlloc, _v2, Address*, size_t)                                                                  \
  X(MemFree, _v2, Address)                                                                            \
  X(MemcpyHtoDAsync, _v2, Address, const void*, size_t, CUstream_st*)                                 \
  X(MemcpyDtoHAsync, _v2, void*, Address, size_t, CUstream_st*)                                       \
  X(MemsetD8Async, , Address, unsigned char, size_t, CUstream_st*)                                    \
  X(MemsetD32Async, , Address, unsigned, size_t, CUstream_st*)                                        \
  X(StreamCreate, , CUstream_st**, unsigned)                                                          \
  X(StreamSynchronize, , CUstream_st*)                                                                \
  X(StreamIsCapturing, , CUstream_st*, int*)                                                          \
  X(LaunchKernel, , CUfunc_st*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    CUstream_st*, void**, void**)

#define PYACL_CUDA_CONSTANTS(X)                      \
  X(STREAM_NON_BLOCKING, 1)                          \
  X(STREAM_CAPTURE_MODE_RELAXED, 2)                  \
  X(EVENT_DISABLE_TIMING, 2)                         \
  X(FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0)         \
  X(DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1)       \
  X(DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 8) \
  X(DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)       \
  X(DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)   \
  X(DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)

namespace pyacl::cuda {

using Address = unsigned long long;

#define PYACL_DECLARE(name, value) constexpr int name = value;
PYACL_CUDA_CONSTANTS(PYACL_DECLARE)
#undef PYACL_DECLARE

constexpr int kOutOfMemory = 2;

struct Functions {
#define PYACL_DECLARE(name, version, ...) int (*name)(__VA_ARGS__);
  PYACL_CUDA_FUNCTIONS(PYACL_DECLARE)
#undef PYACL_DECLARE
};

// Opens the driver on first use.
const Functions& api();

// Throws "could not <action>" unless `status` is success.
void check(int status, const char* action);

}  // namespace pyacl::cuda
