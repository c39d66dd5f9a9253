cmake_minimum_required(VERSION 3.29)
project(whittle VERSION 0.1.0 LANGUAGES CXX)

option(BUILD_TESTING "Build the tests" ON)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# conda-forge's Abseil is a release build and links only with NDEBUG. WHITTLE_CHECK stays on regardless.
add_compile_definitions(NDEBUG)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
add_link_options(LINKER:--as-needed)
include_directories(${PROJECT_SOURCE_DIR})

find_package(Threads REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX CONFIG REQUIRED)
find_package(gRPC CONFIG REQUIRED)
find_package(Boost CONFIG REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)
find_package(libzip CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
include(cmake/onnxruntime.cmake)

add_subdirectory(kernels)
add_subdirectory(core)
add_subdirectory(rpc)
add_subdirectory(server)
add_subdirectory(client)
add_subdirectory(deploy/image)
add_subdirectory(tools)

include(cmake/install_programs.cmake)
include(cmake/install_client.cmake)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
