find_package(GTest CONFIG REQUIRED)
find_package(ZLIB REQUIRED)
include(GoogleTest)

add_library(test_support STATIC support/files.cc support/models.cc support/npz.cc support/process.cc support/runtime.cc)
target_link_libraries(test_support
  PUBLIC whittle_core GTest::gmock ONNX::onnx_proto protobuf::libprotobuf
  PRIVATE ONNX::onnx ZLIB::ZLIB ${CMAKE_DL_LIBS})
add_dependencies(test_support whittle-runtime)
# Only this file holds paths, so that ccache serves the others to a clone anywhere.
set_source_files_properties(support/files.cc PROPERTIES COMPILE_DEFINITIONS
  "SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";PROGRAM_DIR=\"${CMAKE_RUNTIME_OUTPUT_DIRECTORY}\"")

function(add_test_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE test_support GTest::gmock_main)
  target_compile_options(${name} PRIVATE -O1)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES PROPERTIES TIMEOUT 600)
endfunction()

add_library(graph_writers STATIC property/graph_text.cc property/graph_writer.cc property/hazard_writer.cc)
target_link_libraries(graph_writers PUBLIC test_support)
target_compile_options(graph_writers PRIVATE -O1)

file(GLOB core_tests CONFIGURE_DEPENDS unit/*_test.cc rules/*.cc property/*_test.cc property/near_misses.cc)
file(GLOB service_tests CONFIGURE_DEPENDS service/*_test.cc)
add_test_program(kernels_test kernels/kernels_test.cc)
add_test_program(core_test ${core_tests})
add_test_program(service_test ${service_tests})
target_link_libraries(core_test PRIVATE graph_writers ONNX::onnx)

add_library(service_support STATIC service/calls.cc service/fixtures.cc)
target_link_libraries(service_support PUBLIC test_support whittle_client)
target_compile_options(service_support PRIVATE -O1)
add_dependencies(service_support whittle whittled)
target_link_libraries(service_test PRIVATE service_support whittle_intake)

# The command line, with wrong rules added.
add_executable(whittle-planted service/planted_rules.cc support/files.cc ../client/cli/hand_over.cc)
target_link_libraries(whittle-planted PRIVATE whittle_cli)
set_target_properties(whittle-planted PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_dependencies(service_test whittle-planted)

# The server, with a worker that tries to get out of its sandbox.
add_executable(whittled-prying server/prying_worker.cc)
target_link_libraries(whittled-prying PRIVATE whittle_server whittle_health_messages)
add_executable(without-landlock server/without_landlock.cc)
target_link_libraries(without-landlock PRIVATE ${SECCOMP_LIBRARY})
set_target_properties(whittled-prying without-landlock PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# For the Python tests, which kill runs at each of their steps.
add_library(saboteur MODULE support/saboteur.cc)
target_link_libraries(saboteur PRIVATE ${CMAKE_DL_LIBS})

add_subdirectory(bench)
add_subdirectory(fuzz)
add_subdirectory(oracles)

add_test(NAME Setup.FetchesMicromamba COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/setup/environment_test.sh)
add_test(NAME Setup.DemoWorksOffline COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/setup/demo_test.sh ${PROJECT_BINARY_DIR})
add_test(NAME Setup.InstalledTreeStarts COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/setup/installed_test.sh ${PROJECT_BINARY_DIR})
add_test(NAME Setup.LayerCheckFindsFaults COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/setup/layers_test.sh)
add_test(NAME Kernels.MatchTheirDefinitionsOnTheCpu COMMAND whittle-kernels check cpu)
add_test(NAME Kernels.MatchTheirDefinitionsOnOpenCl COMMAND whittle-kernels check 0)
