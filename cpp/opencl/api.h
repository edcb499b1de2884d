// The part of OpenCL 1.2 that we use, declared here so that building needs no OpenCL package.
// tests/test_opencl_api.py checks every line against Khronos's headers.
#pragma once

#include <cstddef>
#include <cstdint>

struct _cl_platform_id;
struct _cl_device_id;
struct _cl_context;
struct _cl_command_queue;
struct _cl_mem;
struct _cl_program;
struct _cl_kernel;
struct _cl_event;

// clang-format off
#define PYACL_CL_ERRORS(X)             \
  X(SUCCESS, 0)                        \
  X(DEVICE_NOT_AVAILABLE, -2)          \
  X(COMPILER_NOT_AVAILABLE, -3)        \
  X(MEM_OBJECT_ALLOCATION_FAILURE, -4) \
  X(OUT_OF_RESOURCES, -5)              \
  X(OUT_OF_HOST_MEMORY, -6)            \
  X(BUILD_PROGRAM_FAILURE, -11)        \
  X(MAP_FAILURE, -12)                  \
  X(INVALID_VALUE, -30)                \
  X(INVALID_COMMAND_QUEUE, -36)        \
  X(INVALID_BUILD_OPTIONS, -43)        \
  X(INVALID_WORK_GROUP_SIZE, -54)      \
  X(INVALID_BUFFER_SIZE, -61)

#define PYACL_CL_CONSTANTS(X)           \
  X(PLATFORM_VERSION, 0x0901)           \
  X(PLATFORM_NAME, 0x0902)              \
  X(PLATFORM_VENDOR, 0x0903)            \
  X(DEVICE_TYPE_CPU, 1 << 1)            \
  X(DEVICE_TYPE_GPU, 1 << 2)            \
  X(DEVICE_TYPE_ALL, 0xffffffff)        \
  X(DEVICE_TYPE, 0x1000)                \
  X(DEVICE_MAX_COMPUTE_UNITS, 0x1002)   \
  X(DEVICE_MAX_WORK_GROUP_SIZE, 0x1004) \
  X(DEVICE_MAX_WORK_ITEM_SIZES, 0x1005) \
  X(DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010)  \
  X(DEVICE_MAX_PARAMETER_SIZE, 0x1017) \
  X(DEVICE_SINGLE_FP_CONFIG, 0x101b)    \
  X(DEVICE_GLOBAL_MEM_SIZE, 0x101f)     \
  X(DEVICE_LOCAL_MEM_TYPE, 0x1022)      \
  X(DEVICE_LOCAL_MEM_SIZE, 0x1023)      \
  X(DEVICE_ENDIAN_LITTLE, 0x1026)       \
  X(DEVICE_AVAILABLE, 0x1027)           \
  X(DEVICE_COMPILER_AVAILABLE, 0x1028)  \
  X(DEVICE_NAME, 0x102b)                \
  X(DEVICE_VENDOR, 0x102c)              \
  X(DRIVER_VERSION, 0x102d)             \
  X(DEVICE_PROFILE, 0x102e)             \
  X(DEVICE_VERSION, 0x102f)             \
  X(DEVICE_EXTENSIONS, 0x1030)          \
  X(DEVICE_DOUBLE_FP_CONFIG, 0x1032)    \
  X(DEVICE_HOST_UNIFIED_MEMORY, 0x1035) \
  X(DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, 0x4000) \
  X(FP_INF_NAN, 1 << 1)                 \
  X(FP_ROUND_TO_NEAREST, 1 << 2)        \
  X(FP_FMA, 1 << 5)                     \
  X(LOCAL, 1)                           \
  X(CONTEXT_PLATFORM, 0x1084)           \
  X(MEM_READ_WRITE, 1 << 0)             \
  X(MEM_READ_ONLY, 1 << 2)              \
  X(MEM_ALLOC_HOST_PTR, 1 << 4)         \
  X(MEM_COPY_HOST_PTR, 1 << 5)          \
  X(MAP_READ, 1 << 0)                   \
  X(MAP_WRITE, 1 << 1)                  \
  X(MAP_WRITE_INVALIDATE_REGION, 1 << 2) \
  X(PROGRAM_BINARY_SIZES, 0x1165)       \
  X(PROGRAM_BINARIES, 0x1166)           \
  X(PROGRAM_BUILD_LOG, 0x1183)          \
  X(KERNEL_WORK_GROUP_SIZE, 0x11b0)

// A command ends with the events that it waits for and the event that it signals.
#define PYACL_CL_EVENTS Uint, const Event*, Event*

#define PYACL_CL_FUNCTIONS(X)                                                                              \
  X(Status, GetPlatformIDs, Uint, Platform*, Uint*)                                                        \
  X(Status, GetPlatformInfo, Platform, Uint, size_t, void*, size_t*)                                       \
  X(Status, GetDeviceIDs, Platform, Flags, Uint, DeviceId*, Uint*)                                         \
  X(Status, GetDeviceInfo, DeviceId, Uint, size_t, void*, size_t*)                                         \
  X(Context, CreateContext, const intptr_t*, Uint, const DeviceId*,                                        \
    void (*)(const char*, const void*, size_t, void*), void*, Status*)                                     \
  X(Status, ReleaseContext, Context)                                                                       \
  X(Queue, CreateCommandQueue, Context, DeviceId, Flags, Status*)                                          \
  X(Memory, CreateBuffer, Context, Flags, size_t, void*, Status*)                                          \
  X(Status, ReleaseMemObject, Memory)                                                                      \
  X(Program, CreateProgramWithSource, Context, Uint, const char**, const size_t*, Status*)                 \
  X(Program, CreateProgramWithBinary, Context, Uint, const DeviceId*, const size_t*,                       \
    const unsigned char**, Status*, Status*)                                                               \
  X(Status, BuildProgram, Program, Uint, const DeviceId*, const char*, void (*)(Program, void*), void*)    \
  X(Status, GetProgramInfo, Program, Uint, size_t, void*, size_t*)                                         \
  X(Status, GetProgramBuildInfo, Program, DeviceId, Uint, size_t, void*, size_t*)                          \
  X(Status, ReleaseProgram, Program)                                                                       \
  X(Kernel, CreateKernel, Program, const char*, Status*)                                                   \
  X(Status, GetKernelWorkGroupInfo, Kernel, DeviceId, Uint, size_t, void*, size_t*)                        \
  X(Status, SetKernelArg, Kernel, Uint, size_t, const void*)                                               \
  X(Status, ReleaseKernel, Kernel)                                                                         \
  X(Status, EnqueueNDRangeKernel, Queue, Kernel, Uint, const size_t*, const size_t*, const size_t*,        \
    PYACL_CL_EVENTS)                                                                                       \
  X(Status, EnqueueReadBuffer, Queue, Memory, Uint, size_t, size_t, void*, PYACL_CL_EVENTS)                \
  X(Status, EnqueueWriteBuffer, Queue, Memory, Uint, size_t, size_t, const void*, PYACL_CL_EVENTS)         \
  X(Status, EnqueueFillBuffer, Queue, Memory, const void*, size_t, size_t, size_t, PYACL_CL_EVENTS)        \
  X(void*, EnqueueMapBuffer, Queue, Memory, Uint, Flags, size_t, size_t, PYACL_CL_EVENTS, Status*)         \
  X(Status, EnqueueUnmapMemObject, Queue, Memory, void*, PYACL_CL_EVENTS)                                  \
  X(Status, WaitForEvents, Uint, const Event*)                                                             \
  X(Status, ReleaseEvent, Event)                                                                           \
  X(Status, Flush, Queue)                                                                                  \
  X(Status, Finish, Queue)
// clang-format on

namespace pyacl::opencl::cl {

using Status = int32_t;
using Uint = uint32_t;
using Flags = uint64_t;
using Platform = _cl_platform_id*;
using DeviceId = _cl_device_id*;
using Context = _cl_context*;
using Queue = _cl_command_queue*;
using Memory = _cl_mem*;
using Program = _cl_program*;
using Kernel = _cl_kernel*;
using Event = _cl_event*;

#define PYACL_DECLARE(name, value) constexpr Status name = value;
PYACL_CL_ERRORS(PYACL_DECLARE)
#undef PYACL_DECLARE

#define PYACL_DECLARE(name, value) constexpr Uint name = value;
PYACL_CL_CONSTANTS(PYACL_DECLARE)
#undef PYACL_DECLARE

struct Functions {
#define PYACL_DECLARE(result, name, ...) result (*name)(__VA_ARGS__);
  PYACL_CL_FUNCTIONS(PYACL_DECLARE)
#undef PYACL_DECLARE
};

}  // namespace pyacl::opencl::cl
