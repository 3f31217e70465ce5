# What `cmake --install` writes. No file names the prefix, so the whole can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(targets sinter)
set(pc_names sinter)
set(any_architecture ARCH_INDEPENDENT)
if(SINTER_INSTALL_COMPILED)
  set_target_properties(sinter_compiled PROPERTIES EXCLUDE_FROM_ALL OFF EXPORT_NAME compiled)
  list(APPEND targets sinter_compiled)
  list(APPEND pc_names sinter-compiled)
  set(any_architecture)
endif()

install(DIRECTORY include/sinter TYPE INCLUDE)
install(FILES LICENSE NOTICE TYPE DOC)
install(TARGETS ${targets} EXPORT sinter-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

set(package ${PROJECT_BINARY_DIR}/package)
set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/sinter)
get_filename_component(toolkit ${SINTER_CUDA_INCLUDE} DIRECTORY)
configure_file(cmake/sinter-config.cmake.in ${package}/sinter-config.cmake @ONLY)
write_basic_package_version_file(${package}/sinter-config-version.cmake
                                 COMPATIBILITY SameMinorVersion ${any_architecture})
install(EXPORT sinter-targets NAMESPACE sinter:: DESTINATION ${cmake_folder})
install(FILES ${package}/sinter-config.cmake ${package}/sinter-config-version.cmake
              cmake/sinter-dependencies.cmake DESTINATION ${cmake_folder})

get_filename_component(nvrtc_folder ${SINTER_NVRTC} DIRECTORY)
get_filename_component(nvrtc_file ${SINTER_NVRTC} NAME)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
           OUTPUT_VARIABLE pc_to_prefix)
cmake_path(APPEND pc_includedir "\${prefix}" ${CMAKE_INSTALL_INCLUDEDIR})
cmake_path(APPEND pc_libdir "\${prefix}" ${CMAKE_INSTALL_LIBDIR})
foreach(name IN LISTS pc_names)
  configure_file(cmake/${name}.pc.in ${package}/${name}.pc @ONLY)
  install(FILES ${package}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()
