add_executable(load-test echo.cc fairness.cc load_test.cc ratios.cc soak.cc)
target_link_libraries(load-test PRIVATE service_support)
target_compile_options(load-test PRIVATE -O1)
set_target_properties(load-test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
