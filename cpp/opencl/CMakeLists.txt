file(GLOB opencl_sources CONFIGURE_DEPENDS *.cpp)
add_library(opencl OBJECT ${opencl_sources})
