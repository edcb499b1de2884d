// The part of CUDA's driver API that we use, declared here so that building needs no CUDA toolkit.
// tests/test_cuda.py checks every line against NVIDIA's header.
#pragma once

#include <cstddef>

struct CUctx_st;
struct CUmod_st;
struct CUfunc_st;
struct CUstream_st;
struct CUuuid_st;

// Each returns a status, which is 0 for success. Enums are ints.
// clang-format off
#define PYACL_CUDA_FUNCTIONS(X)                                                                      \
  X(Init, , unsigned)                                                                                \
  X(GetErrorName, , int, const char**)                                                               \
  X(DeviceGet, , int*, int)                                                                          \
  X(DeviceGetUuid, _v2, CUuuid_st*, int)                                                             \
  X(DevicePrimaryCtxRetain, , CUctx_st**, int)                                                       \
  X(CtxPushCurrent, _v2, CUctx_st*)                                                                  \
  X(CtxPopCurrent, _v2, CUctx_st**)                                                                  \
  X(CtxSynchronize, , void)                                                                          \
  X(ThreadExchangeStreamCaptureMode, , int*)                                                         \
  X(ModuleLoadData, , CUmod_st**, const void*)                                                       \
  X(ModuleGetFunction, , CUfunc_st**, CUmod_st*, const char*)                                        \
  X(ModuleUnload, , CUmod_st*)                                                                       \
  X(MemAlloc, _v2, Address*, size_t)                                                                 \
  X(MemFree, _v2, Address)                                                                           \
  X(MemcpyHtoDAsync, _v2, Address, const void*, size_t, CUstream_st*)                                \
  X(MemcpyDtoHAsync, _v2, void*, Address, size_t, CUstream_st*)                                      \
  X(MemsetD32Async, , Address, unsigned, size_t, CUstream_st*)                                       \
  X(StreamCreate, , CUstream_st**, unsigned)                                                         \
  X(StreamSynchronize, , CUstream_st*)                                                               \
  X(StreamIsCapturing, , CUstream_st*, int*)                                                         \
  X(LaunchKernel, , CUfunc_st*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    CUstream_st*, void**, void**)
// clang-format on

namespace pyacl::cuda {

using Address = unsigned long long;

constexpr int kOutOfMemory = 2, kNonBlockingStream = 1, kRelaxedCapture = 2;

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
