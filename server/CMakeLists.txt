add_executable(whittled
  admission.cc call.cc main.cc metrics.cc server.cc service.cc spool.cc upload.cc worker.cc worker_pool.cc
  worker_process.cc)
target_link_libraries(whittled PRIVATE
  whittle_core whittle_protocol whittle_health_messages
  Boost::headers CLI11::CLI11 gRPC::grpc++_reflection prometheus-cpp::pull Threads::Threads)
