set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})

function(add_generated_library name)
  cmake_parse_arguments(arg "" "" "PROTOS;GENERATE" ${ARGN})
  add_library(${name} OBJECT)
  list(TRANSFORM arg_PROTOS PREPEND ${PROJECT_SOURCE_DIR}/proto/)
  protobuf_generate(TARGET ${name} PROTOS ${arg_PROTOS} IMPORT_DIRS ${PROJECT_SOURCE_DIR}/proto
                    PROTOC_OUT_DIR ${generated} ${arg_GENERATE})
  target_include_directories(${name} SYSTEM PUBLIC ${generated})
  target_compile_options(${name} PRIVATE -w)
  target_link_libraries(${name} PUBLIC protobuf::libprotobuf)
endfunction()

add_generated_library(whittle_messages PROTOS
  google/rpc/status.proto whittle/v1/options.proto whittle/v1/report.proto whittle/v1/service.proto
  whittle/log/v1/log.proto whittle/worker/v1/worker.proto triton/model_config.proto)
add_generated_library(whittle_health_messages PROTOS grpc/health/v1/health.proto)
add_generated_library(whittle_stubs PROTOS whittle/v1/service.proto
  GENERATE LANGUAGE grpc GENERATE_EXTENSIONS .grpc.pb.h .grpc.pb.cc
  PLUGIN "protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>")
target_link_libraries(whittle_stubs PUBLIC whittle_messages gRPC::grpc++)

# The protocol's messages, and their conversions from and to core's plain structs. It needs no gRPC.
add_library(whittle_conversion STATIC attachments.cc convert.cc)
target_link_libraries(whittle_conversion PUBLIC whittle_messages whittle_base)

add_library(whittle_protocol STATIC credentials.cc status.cc)
target_link_libraries(whittle_protocol PUBLIC whittle_conversion whittle_stubs PRIVATE OpenSSL::SSL)
