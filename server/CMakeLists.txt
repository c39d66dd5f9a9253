# What tests and fuzzers call directly: the parts that need no socket.
add_library(whittle_intake STATIC field_count.cc limits.cc spool.cc upload.cc)
target_link_libraries(whittle_intake PUBLIC whittle_protocol)

add_executable(whittled
  access.cc admission.cc call.cc certificates.cc listen.cc log.cc main.cc metrics.cc pooled_job.cc receive.cc server.cc service.cc
  stream.cc worker.cc worker_job.cc worker_link.cc worker_pool.cc worker_process.cc)
target_link_libraries(whittled PRIVATE
  whittle_core whittle_intake whittle_health_messages
  Boost::headers CLI11::CLI11 gRPC::grpc++_reflection OpenSSL::Crypto prometheus-cpp::pull Threads::Threads)
add_dependencies(whittled whittle-runtime)
