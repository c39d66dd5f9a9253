# ONNX Runtime's library comes from Microsoft's wheel, which environment.yml installs. The build folder gets it where an
# installed tree has it, since whittle-runtime loads it by that relative path.
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime/core/session/onnxruntime_c_api.h REQUIRED)
cmake_path(GET ONNXRUNTIME_INCLUDE_DIR PARENT_PATH prefix)
file(GLOB library ${prefix}/lib/python3.*/site-packages/onnxruntime/capi/libonnxruntime.so.*)
if(NOT library)
  message(FATAL_ERROR "The wheel of onnxruntime is not installed in ${prefix}; make the environment of environment.yml")
endif()
list(GET library 0 library)
cmake_path(SET ONNXRUNTIME_WHEEL NORMALIZE ${library}/../..)
string(REGEX MATCH "[0-9.]+$" ONNXRUNTIME_VERSION ${library})
string(SUBSTRING ${ONNXRUNTIME_VERSION} 1 -1 ONNXRUNTIME_VERSION)
set(ONNXRUNTIME_LIBRARY ${PROJECT_BINARY_DIR}/lib/whittle/libonnxruntime.so.1)
configure_file(${library} ${ONNXRUNTIME_LIBRARY} COPYONLY)
