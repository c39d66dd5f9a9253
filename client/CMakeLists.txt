# All that needs no gRPC.
file(GLOB files CONFIGURE_DEPENDS directory/*.cc files/*.cc)
add_library(whittle_local STATIC local.cc ${files})
target_link_libraries(whittle_local PUBLIC whittle_conversion whittle_core PRIVATE $<BUILD_INTERFACE:Boost::headers>)

add_library(whittle_client STATIC remote/client.cc remote/connection.cc remote/download.cc)
target_link_libraries(whittle_client PUBLIC whittle_local whittle_protocol)

# Apart, so that a fuzzer can call it.
add_library(whittle_option_flags STATIC cli/option_flags.cc)
target_link_libraries(whittle_option_flags PUBLIC whittle_conversion CLI11::CLI11)

# Without main, so that a test can link the same program with a wrong rule in it.
file(GLOB sources CONFIGURE_DEPENDS cli/*.cc)
list(FILTER sources EXCLUDE REGEX "/(hand_over|main|network|option_flags).cc$")
add_library(whittle_cli OBJECT ${sources})
target_link_libraries(whittle_cli PUBLIC whittle_local whittle_option_flags Threads::Threads)

add_executable(whittle cli/hand_over.cc cli/main.cc)
file(GLOB hub CONFIGURE_DEPENDS hub/*.cc)
add_executable(whittle-remote cli/main.cc cli/network.cc ${hub})
target_link_libraries(whittle PRIVATE whittle_cli)
target_link_libraries(whittle-remote PRIVATE whittle_cli whittle_client Boost::headers CURL::libcurl OpenSSL::Crypto)
add_dependencies(whittle whittle-remote whittle-runtime)
