// Kernels are written in what OpenCL C 1.2 and CUDA C++ share, with OpenCL's names. This file has the rest.
//   GLOBAL, LOCAL   where a pointer points
//   SHARED          declares a variable in local memory
//   WHOLE_GROUP     marks a kernel whose GROUP work-items cooperate
//   MAKE            MAKE(Type){fields} is a struct

#if IS_CUDA

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

#define KERNEL extern "C" __global__
#define GLOBAL
#define LOCAL
#define SHARED __shared__
#ifdef GROUPS_PER_UNIT  // rations registers, so that so many fit
#define WHOLE_GROUP __launch_bounds__(GROUP, GROUPS_PER_UNIT)
#else
#define WHOLE_GROUP __launch_bounds__(GROUP)
#endif
#define INLINE static __forceinline__
#define MAKE(Type) Type
#define restrict __restrict__
#define __asm__ asm

#define GROUP_ID ((size_t)blockIdx.x)
#define get_local_id(axis) ((size_t)threadIdx.x)
#define get_global_id(axis) ((size_t)blockIdx.x * blockDim.x + threadIdx.x)
#define barrier(fences) __syncthreads()
#define atomic_or atomicOr
#define atomic_max atomicMax
#define mul_hi __umul64hi
#define convert_int_rte __double2int_rn

#define INFINITY __int_as_float(0x7f800000)
#define FLT_MAX 0x1.fffffep127f
#define DBL_MAX 0x1.fffffffffffffp1023

template <class To, class From>
INLINE To bits_as(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}
#define as_int bits_as<int>
#define as_uint bits_as<uint>
#define as_float bits_as<float>
#define as_ulong bits_as<ulong>
#define as_double bits_as<double>

template <class T>
INLINE T clamp(T value, T low, T high) {
  return min(max(value, low), high);
}

INLINE ulong upsample(uint high, uint low) { return (ulong)high << 32 | low; }

INLINE float half_to_float(ushort bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

INLINE ushort float_to_half(float value) {
  ushort bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

#else

#pragma OPENCL FP_CONTRACT OFF
#if USES_DOUBLE || RULE_IN_DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define KERNEL kernel
#define GLOBAL global
#define LOCAL local
#define SHARED local
#define WHOLE_GROUP __attribute__((reqd_work_group_size(GROUP, 1, 1)))
#if FORCES_INLINING
#define INLINE static inline __attribute__((always_inline))
#else
#define INLINE static inline
#endif
#define MAKE(Type) (Type)

// A launch may be one slice of the work. Only global ids count from the start of the whole.
#define GROUP_ID (get_group_id(0) + get_global_offset(0) / GROUP)

#define make_uint2 (uint2)
#define make_uint4 (uint4)

INLINE float half_to_float(ushort bits) { return vload_half(0, (const half*)&bits); }

INLINE ushort float_to_half(float value) {
  ushort bits;
  vstore_half_rte(value, 0, (half*)&bits);
  return bits;
}

#endif
