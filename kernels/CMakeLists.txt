# Also builds alone (cmake -S kernels), with only a C++23 compiler and OpenCL.
cmake_minimum_required(VERSION 3.25)
project(whittle_kernels LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(OpenCL REQUIRED)
find_package(Threads REQUIRED)

# Each OpenCL source becomes a string constant in embedded_sources.h, named after its file.
set(embedded "#pragma once\n#include <string_view>\nnamespace whittle::kernels::embedded {\n")
foreach(source
    formulas/codes.inc formulas/conversions.inc formulas/integer.inc formulas/quantization.inc formulas/real.inc
    opencl/prelude.cl opencl/cast.cl opencl/factor.cl opencl/map.cl opencl/matmul.cl opencl/move.cl
    opencl/quantize.cl opencl/reduce.cl opencl/transpose.cl)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} text)
  cmake_path(GET source STEM name)
  string(APPEND embedded "inline constexpr std::string_view ${name} = R\"source(${text})source\";\n")
endforeach()
file(GENERATE OUTPUT generated/embedded_sources.h CONTENT "${embedded}}\n")

set(loops cpu/cast_loops.cc cpu/map_loops.cc cpu/matmul_loops.cc cpu/move_loops.cc cpu/quantize_loops.cc
  cpu/reduce_loops.cc)
add_library(whittle_kernels STATIC
  api/plan.cc
  cpu/cpu_backend.cc cpu/block_evaluator.cc cpu/schedule.cc ${loops}
  opencl/builder.cc opencl/chains.cc opencl/device_run.cc opencl/devices.cc opencl/opencl_backend.cc opencl/pieces.cc
  opencl/programs.cc opencl/session.cc opencl/transfers.cc)
target_compile_features(whittle_kernels PUBLIC cxx_std_23)
target_include_directories(whittle_kernels PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_include_directories(whittle_kernels SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_compile_definitions(whittle_kernels PRIVATE CL_TARGET_OPENCL_VERSION=120)
# A fused multiply-add rounds once where ONNX's operators round twice. The other two let branches become vector code.
set(arithmetic_options -ffp-contract=off -fno-math-errno -fno-trapping-math)
target_compile_options(whittle_kernels PRIVATE ${arithmetic_options})
set_source_files_properties(${loops} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
target_link_libraries(whittle_kernels PRIVATE OpenCL::OpenCL Threads::Threads)

add_executable(whittle-kernels
  check/baselines.cc check/benchmarks.cc check/checks.cc check/main.cc check/plans.cc check/reference.cc)
target_compile_definitions(whittle-kernels PRIVATE CL_TARGET_OPENCL_VERSION=120)
target_compile_options(whittle-kernels PRIVATE ${arithmetic_options})
target_link_libraries(whittle-kernels PRIVATE whittle_kernels OpenCL::OpenCL)

# The baselines are looked for only when this folder is built alone.
if(PROJECT_IS_TOP_LEVEL)
  find_package(CLBlast CONFIG QUIET)
  find_package(CUDAToolkit QUIET)
endif()
if(CLBlast_FOUND)
  target_compile_definitions(whittle-kernels PRIVATE WITH_CLBLAST)
  target_link_libraries(whittle-kernels PRIVATE clblast)
endif()
if(TARGET CUDA::cublas)
  target_compile_definitions(whittle-kernels PRIVATE WITH_CUBLAS)
  target_link_libraries(whittle-kernels PRIVATE CUDA::cublas CUDA::cudart)
endif()
