# Errors, files, options and reports: all that the server process needs of core.
file(GLOB sources CONFIGURE_DEPENDS api/*.cc base/*.cc)
add_library(whittle_base STATIC ${sources})
target_link_libraries(whittle_base PUBLIC fmt::fmt PRIVATE OpenSSL::Crypto)
set_source_files_properties(api/report.cc PROPERTIES COMPILE_DEFINITIONS WHITTLE_VERSION="${PROJECT_VERSION}")

file(GLOB sources CONFIGURE_DEPENDS
  sym/*.cc tensor/*.cc ir/*.cc ops/*.cc numpy/*.cc onnx/*.cc fold/*.cc infer/*.cc rewrite/*.cc axes/*.cc rules/*.cc
  passes/*.cc targets/*/*.cc opset/*.cc interface/*.cc runtime/*.cc verify/*.cc measure/*.cc convert/*.cc
  quantize/*.cc pipeline/*.cc job/*.cc)
add_library(whittle_core STATIC ${sources})
target_link_libraries(whittle_core
  PUBLIC whittle_base whittle_kernels
  PRIVATE $<BUILD_INTERFACE:Boost::headers> ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf libzip::zip)
# Their loops run over every weight or value of a model that is measured, and must become vector code.
set_source_files_properties(tensor/magnitudes.cc quantize/inputs.cc quantize/matrix.cc quantize/noise.cc
  quantize/smoothing.cc PROPERTIES COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>;-fno-trapping-math")

# For onnx/onnx_schemas.cc: a line for each schema of the standard domain.
find_file(ONNX_OPERATOR_SETS onnx/defs/operator_sets.h REQUIRED)
set(declaration "^class ONNX_OPERATOR_SET_SCHEMA_CLASS_NAME\\(Onnx, ([0-9]+, [A-Za-z0-9]+)\\).*")
file(STRINGS ${ONNX_OPERATOR_SETS} schemas REGEX ${declaration})
list(TRANSFORM schemas REPLACE ${declaration} "WHITTLE_SCHEMA(\\1)")
list(JOIN schemas "\n" schemas)
file(GENERATE OUTPUT generated/schema_factories.inc CONTENT "${schemas}\n")
set_source_files_properties(onnx/onnx_schemas.cc PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/generated)

file(GLOB sources CONFIGURE_DEPENDS runtime/program/*.cc)
add_executable(whittle-runtime ${sources})
target_link_libraries(whittle-runtime PRIVATE whittle_core ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf ${CMAKE_DL_LIBS})
# ONNX Runtime's library is loaded by its path, and not linked.
target_compile_definitions(whittle-runtime PRIVATE ORT_API_MANUAL_INIT)
