add_executable(text-to-onnx text_to_onnx.cc)
target_link_libraries(text-to-onnx PRIVATE ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
set_target_properties(text-to-onnx PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
