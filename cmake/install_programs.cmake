# The component `programs`: the programs, with their own copy of each library but the C library's, so that
# the installed tree can be moved to any folder or machine.
set(programs whittle whittle-remote whittle-runtime whittled whittled-probe)
set(private_libraries lib/whittle)

# The environment that the libraries come from.
cmake_path(GET OpenCL_LIBRARY PARENT_PATH environment)
cmake_path(GET environment PARENT_PATH environment)
# CMake finds the libraries with objdump, and would take the machine's, which may have none.
set(CMAKE_OBJDUMP ${environment}/bin/x86_64-conda-linux-gnu-objdump)

add_custom_target(programs DEPENDS ${programs})
# Otherwise CMake pads the build's search path with empty entries, which mean the current folder.
set_target_properties(${programs} PROPERTIES
  INSTALL_RPATH "${environment}/lib;$ORIGIN/../${private_libraries}" BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS ${programs} RUNTIME_DEPENDENCY_SET libraries RUNTIME DESTINATION bin COMPONENT programs)
install(RUNTIME_DEPENDENCY_SET libraries
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|m|mvec|pthread|resolv|rt|util)\\.so"
  LIBRARY DESTINATION ${private_libraries} COMPONENT programs)

list(TRANSFORM programs REPLACE ".+" "\"\${installed}/bin/\\0\"" OUTPUT_VARIABLE installed_programs)
list(JOIN installed_programs " " installed_programs)
install(CODE "
  set(installed \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}\")
  # The installed programs must not look into the environment.
  foreach(program ${programs})
    file(RPATH_SET FILE \"\${installed}/bin/\${program}\" NEW_RPATH \"\\$ORIGIN/../${private_libraries}\")
  endforeach()
  execute_process(COMMAND_ERROR_IS_FATAL ANY
    COMMAND \"${PROJECT_SOURCE_DIR}/tools/detach_libraries.sh\" \"${environment}\" \"\${installed}/${private_libraries}\")
  execute_process(COMMAND_ERROR_IS_FATAL ANY
    COMMAND \"${PROJECT_SOURCE_DIR}/tools/list_third_parties.sh\" \"${environment}\"
            \"\${installed}/${private_libraries}\" \"\${installed}/share/whittle\")
  file(APPEND \"\${installed}/share/whittle/third-parties.txt\" \"onnxruntime ${ONNXRUNTIME_VERSION}: MIT\n\")
  file(INSTALL \"${ONNXRUNTIME_LIBRARY}\" DESTINATION \"\${CMAKE_INSTALL_PREFIX}/${private_libraries}\")
  execute_process(COMMAND_ERROR_IS_FATAL ANY
    COMMAND \"${PROJECT_SOURCE_DIR}/tools/check_glibc.sh\" \"${CMAKE_OBJDUMP}\" \"\${installed}/${private_libraries}\"
            ${installed_programs})"
  COMPONENT programs)
install(FILES ${ONNXRUNTIME_WHEEL}/LICENSE ${ONNXRUNTIME_WHEEL}/ThirdPartyNotices.txt
  DESTINATION share/whittle/licenses/onnxruntime COMPONENT programs)

set(completion ${PROJECT_SOURCE_DIR}/client/completion)
foreach(program whittle whittled)
  install(FILES ${completion}/whittle.bash DESTINATION share/bash-completion/completions RENAME ${program}
          COMPONENT programs)
endforeach()
install(DIRECTORY proto/whittle/v1 DESTINATION share/whittle/proto/whittle COMPONENT programs)
