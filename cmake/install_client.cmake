# The component `client`: what `find_package(whittle)` and the target `whittle::client` need.
include(CMakePackageConfigHelpers)

# Adds a target, and those of ours that it links, to the list `exported`.
function(collect_exported target)
  if(NOT target MATCHES "^whittle_" OR target IN_LIST exported)
    return()
  endif()
  list(APPEND exported ${target})
  get_target_property(links ${target} LINK_LIBRARIES)
  foreach(link IN LISTS links)
    collect_exported(${link})
  endforeach()
  return(PROPAGATE exported)
endfunction()

set(exported "")
collect_exported(whittle_client)
foreach(target IN LISTS exported)
  string(REGEX REPLACE "^whittle_" "" name ${target})
  set_property(TARGET ${target} PROPERTY EXPORT_NAME ${name})
  # These name folders of the checkout, which mean nothing once installed.
  foreach(property INTERFACE_INCLUDE_DIRECTORIES INTERFACE_SYSTEM_INCLUDE_DIRECTORIES)
    get_target_property(folders ${target} ${property})
    if(folders)
      list(TRANSFORM folders REPLACE ".+" "$<BUILD_INTERFACE:\\0>")
      set_property(TARGET ${target} PROPERTY ${property} ${folders})
    endif()
  endforeach()
endforeach()

# Users include <whittle/client/client.h>, which in turn includes "core/base/error.h".
install(TARGETS ${exported} EXPORT whittle-targets
  ARCHIVE DESTINATION lib COMPONENT client
  INCLUDES DESTINATION include include/whittle)
install(FILES client/client.h DESTINATION include/whittle/client COMPONENT client)
install(FILES core/base/error.h DESTINATION include/whittle/core/base COMPONENT client)
install(DIRECTORY ${PROJECT_BINARY_DIR}/rpc/generated/whittle/v1 DESTINATION include/whittle COMPONENT client
  FILES_MATCHING PATTERN "*.h")

set(package_folder lib/cmake/whittle)
install(EXPORT whittle-targets NAMESPACE whittle:: DESTINATION ${package_folder} COMPONENT client)
configure_file(cmake/whittle-config.cmake.in whittle-config.cmake @ONLY)
write_basic_package_version_file(whittle-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/whittle-config.cmake ${PROJECT_BINARY_DIR}/whittle-config-version.cmake
  DESTINATION ${package_folder} COMPONENT client)
