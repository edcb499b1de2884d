cmake_minimum_required(VERSION 3.20)
project(pyacl LANGUAGES CXX)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  set(default_targets avx2 avx512)
  set(intrinsics <immintrin.h>)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  set(default_targets neon neon82)
  set(intrinsics <arm_neon.h>)
endif()
set(PYACL_TARGETS "${default_targets}" CACHE STRING "Instruction sets to build beside the scalar kernels")
option(PYACL_WERROR "Treat compiler warnings as errors" OFF)
option(PYACL_PYTHON "Build the Python extension" ON)
option(PYACL_SANITIZED "Leave the vector kernels unoptimised; with sanitizers they then build five times sooner" OFF)
option(PYACL_FUZZ "Build the libFuzzer targets; needs clang" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Kernels are vectorised and unrolled by hand, so -O3 would only add build time.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
# A switch that lacks an enumerator stops every build, not only CI's.
add_compile_options(-Werror=switch)
# A multiply and an add fuse only where the source says so: bits must match across targets.
add_compile_options(-Wall -Wextra -ffp-contract=off -fno-math-errno $<$<BOOL:${PYACL_WERROR}>:-Werror>)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-psabi>)  # notes on the ABI of gcc before 10
endif()
include_directories(cpp)

set(flags_neon82 -march=armv8.2-a+dotprod+fp16 -DPYACL_TARGET_NEON)
set(flags_avx2 -mavx2 -mfma -mf16c -mbmi2 -DPYACL_TARGET_X86)
set(flags_avx512 ${flags_avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
# GCC 12 warns about the "undefined" operands inside its own intrinsics.
list(APPEND flags_avx512 $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized> $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)

file(GLOB_RECURSE baseline_sources CONFIGURE_DEPENDS cpp/core/*.cpp cpp/plan/*.cpp cpp/cpu/*.cpp)
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS cpp/cpu/*.simd.cpp)
file(GLOB_RECURSE sources_neon82 CONFIGURE_DEPENDS cpp/cpu/*.neon82.cpp)
list(REMOVE_ITEM baseline_sources ${kernel_sources} ${sources_neon82} ${PROJECT_SOURCE_DIR}/cpp/cpu/kernel_table.cpp)

# System headers take most of a small file's time.
function(precompile_system_headers target)
  target_precompile_headers(${target} PRIVATE <algorithm> <array> <cmath> <functional> <memory> <optional>
                            <stdexcept> <string> <vector> ${ARGN})
endfunction()

add_library(baseline OBJECT ${baseline_sources})
precompile_system_headers(baseline)
# The linker keeps the first copy of an inline function that several objects define, such as one of
# the standard library's. So objects are listed from the plainest instruction set to the richest.
add_library(kernels_scalar OBJECT cpp/cpu/kernel_table.cpp)
target_compile_definitions(kernels_scalar PRIVATE PYACL_TARGET=scalar PYACL_TARGET_SCALAR)
set(cpu_objects $<TARGET_OBJECTS:baseline> $<TARGET_OBJECTS:kernels_scalar>)
foreach(target IN ITEMS neon neon82 avx2 avx512)
  if(target IN_LIST PYACL_TARGETS)
    string(TOUPPER ${target} upper)
    add_library(kernels_${target} OBJECT cpp/cpu/kernel_table.cpp ${kernel_sources} ${sources_${target}})
    target_compile_options(kernels_${target} PRIVATE ${flags_${target}} "$<$<BOOL:${PYACL_SANITIZED}>:-O0;-DPYACL_SANITIZED>")
    target_compile_definitions(kernels_${target} PRIVATE PYACL_TARGET=${target} PYACL_TARGET_${upper})
    precompile_system_headers(kernels_${target} ${intrinsics})
    set_property(SOURCE cpp/cpu/runtime/isa.cpp cpp/cpu/select.cpp
                 APPEND PROPERTY COMPILE_DEFINITIONS PYACL_HAS_${upper})
    list(APPEND cpu_objects $<TARGET_OBJECTS:kernels_${target}>)
  endif()
endforeach()

find_package(Threads REQUIRED)

if(PYACL_PYTHON OR PYACL_FUZZ)
  add_subdirectory(cpp/gpu)
  precompile_system_headers(gpu <atomic> <list> <map> <mutex> <unordered_map>)
endif()

if(PYACL_FUZZ)
  add_subdirectory(fuzz)
endif()

if(PYACL_PYTHON)
  set(PYBIND11_FINDPYTHON ON)
  find_package(pybind11 CONFIG REQUIRED)
  if(NOT NUMPY_INCLUDE_DIR)  # a cross build names it
    execute_process(COMMAND ${Python_EXECUTABLE} -c "import numpy; print(numpy.get_include(), end='')"
                    OUTPUT_VARIABLE NUMPY_INCLUDE_DIR COMMAND_ERROR_IS_FATAL ANY)
  endif()
  file(GLOB call_sources CONFIGURE_DEPENDS cpp/bindings/cpython/*.cpp)
  # pybind11 takes seconds in each file that includes it, so those compile as one. None of them is hot.
  file(GLOB pybind_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
  add_library(bindings OBJECT ${pybind_sources})
  set_target_properties(bindings PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(bindings PRIVATE $<$<CONFIG:Release>:-Os>)
  add_library(calls OBJECT ${call_sources})
  foreach(target IN ITEMS bindings calls)
    target_link_libraries(${target} PRIVATE pybind11::module)
    target_include_directories(${target} SYSTEM PRIVATE ${NUMPY_INCLUDE_DIR})
  endforeach()
  pybind11_add_module(_core NO_EXTRAS $<TARGET_OBJECTS:bindings> $<TARGET_OBJECTS:calls>
                      $<TARGET_OBJECTS:gpu> ${cpu_objects})
  target_link_libraries(_core PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  install(TARGETS _core DESTINATION pyacl)
endif()
