# Errors, files, options and reports: all that the server process needs of core.
add_library(whittle_base STATIC
  base/child_process.cc base/dependencies.cc base/descriptor_passing.cc base/error.cc base/file.cc base/report.cc
  base/sha256.cc base/standard_streams.cc base/text.cc)
target_link_libraries(whittle_base PUBLIC fmt::fmt PRIVATE OpenSSL::Crypto)
set_source_files_properties(base/report.cc PROPERTIES COMPILE_DEFINITIONS WHITTLE_VERSION="${PROJECT_VERSION}")

file(GLOB sources CONFIGURE_DEPENDS
  sym/*.cc tensor/*.cc ir/*.cc ops/*.cc eval/*.cc axes/*.cc onnx/*.cc rewrite/*.cc rules/*.cc passes/*.cc pipeline/*.cc
  runtime/*.cc verify/*.cc)
add_library(whittle_core STATIC ${sources})
target_link_libraries(whittle_core
  PUBLIC whittle_base whittle_kernels
  PRIVATE Boost::headers ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf ZLIB::ZLIB)

file(GLOB sources CONFIGURE_DEPENDS runtime/program/*.cc)
add_executable(whittle-runtime ${sources})
target_link_libraries(whittle-runtime PRIVATE whittle_core ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf ${CMAKE_DL_LIBS})
