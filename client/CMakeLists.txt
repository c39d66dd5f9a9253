# All that needs no gRPC.
file(GLOB files CONFIGURE_DEPENDS directory/*.cc files/*.cc)
add_library(whittle_local STATIC local.cc ${files})
target_link_libraries(whittle_local PUBLIC whittle_conversion whittle_core PRIVATE Boost::headers)

add_library(whittle_client STATIC remote/client.cc remote/connection.cc remote/download.cc)
target_link_libraries(whittle_client PUBLIC whittle_local whittle_protocol)

# Apart, so that a fuzzer can call it.
add_library(whittle_option_flags STATIC cli/option_flags.cc)
target_link_libraries(whittle_option_flags PUBLIC whittle_conversion CLI11::CLI11)

# Without main, so that a test can link the same program with a wrong rule in it.
add_library(whittle_cli OBJECT
  cli/command_line.cc cli/commands.cc cli/finding_screens.cc cli/html.cc cli/html_precision.cc cli/html_report.cc
  cli/inspect.cc cli/optimize.cc cli/progress.cc cli/report_file.cc cli/screens.cc cli/server_flags.cc cli/verify.cc cli/wording.cc)
target_link_libraries(whittle_cli PUBLIC whittle_local whittle_option_flags Threads::Threads)

add_executable(whittle cli/hand_over.cc cli/main.cc)
add_executable(whittle-remote cli/connect.cc cli/main.cc)
target_link_libraries(whittle PRIVATE whittle_cli)
target_link_libraries(whittle-remote PRIVATE whittle_cli whittle_client)
add_dependencies(whittle whittle-remote whittle-runtime)
