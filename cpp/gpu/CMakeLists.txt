# Embeds cl/*.cl as a table of {name, text}.
file(GLOB kernel_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/cl/*.cl)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernel_files})
set(embedded "")
foreach(path IN LISTS kernel_files)
  get_filename_component(name ${path} NAME_WE)
  file(READ ${path} text)
  string(APPEND embedded "{\"${name}\", R\"opencl(${text})opencl\"},\n")
endforeach()
file(CONFIGURE OUTPUT embedded_kernels.inc CONTENT "@embedded@" @ONLY)

file(GLOB_RECURSE gpu_sources CONFIGURE_DEPENDS *.cpp ../opencl/*.cpp ../cuda/*.cpp)
add_library(gpu OBJECT ${gpu_sources})
target_include_directories(gpu PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
# These files are short, and parsing the standard headers for each would be most of their build time.
set_target_properties(gpu PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 8)
