# What tests and fuzzers call directly: the parts that need no socket.
set(intake field_count.cc job_queue.cc limits.cc pooled_job.cc quota.cc spool.cc upload.cc)
add_library(whittle_intake STATIC ${intake})
target_link_libraries(whittle_intake PUBLIC whittle_protocol)

# Without what a worker does with a job, so that a test can link the same server with a worker that pries.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cc sandbox/*.cc)
list(REMOVE_ITEM sources ${intake} worker_job.cc)
add_library(whittle_server OBJECT ${sources})
target_link_libraries(whittle_server PUBLIC
  whittle_core whittle_intake Boost::headers CLI11::CLI11 gRPC::grpc++_reflection OpenSSL::Crypto
  opentelemetry-cpp::otlp_grpc_exporter opentelemetry-cpp::otlp_http_exporter prometheus-cpp::core ${SECCOMP_LIBRARY}
  Threads::Threads PRIVATE whittle_health_messages)

add_executable(whittled worker_job.cc)
target_link_libraries(whittled PRIVATE whittle_server whittle_health_messages)
add_dependencies(whittled whittle-runtime)
