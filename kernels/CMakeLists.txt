# Also builds alone (cmake -S kernels), with only a C++23 compiler and OpenCL.
cmake_minimum_required(VERSION 3.25)
project(whittle_kernels LANGUAGES CXX)

find_package(OpenCL REQUIRED)

# Each OpenCL source becomes a string constant in embedded_sources.h, named after its file.
set(embedded "#pragma once\n#include <string_view>\nnamespace whittle::kernels::embedded {\n")
foreach(source
    formulas/codes.inc formulas/conversions.inc formulas/integer.inc formulas/real.inc
    opencl/prelude.cl opencl/cast.cl opencl/map.cl opencl/matmul.cl opencl/move.cl opencl/reduce.cl)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} text)
  cmake_path(GET source STEM name)
  string(APPEND embedded "inline constexpr std::string_view ${name} = R\"source(${text})source\";\n")
endforeach()
file(GENERATE OUTPUT generated/embedded_sources.h CONTENT "${embedded}}\n")

add_library(whittle_kernels STATIC
  api/plan.cc
  cpu/cpu_backend.cc cpu/loops.cc
  opencl/devices.cc opencl/opencl_backend.cc opencl/session.cc)
target_compile_features(whittle_kernels PUBLIC cxx_std_23)
target_include_directories(whittle_kernels PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_include_directories(whittle_kernels SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_compile_definitions(whittle_kernels PRIVATE CL_TARGET_OPENCL_VERSION=120)
# A fused multiply-add rounds once where ONNX's operators round twice.
target_compile_options(whittle_kernels PRIVATE -ffp-contract=off -fno-math-errno)
set_source_files_properties(cpu/loops.cc PROPERTIES COMPILE_OPTIONS -O3)
target_link_libraries(whittle_kernels PRIVATE OpenCL::OpenCL)
