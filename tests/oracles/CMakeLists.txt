# Helpers of the Python tests beside this file.
add_executable(evaluate-forms evaluate_forms.cc)
add_executable(write-graphs write_graphs.cc)
target_link_libraries(evaluate-forms PRIVATE test_support)
target_link_libraries(write-graphs PRIVATE graph_writers)
set_target_properties(evaluate-forms write-graphs PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
