# Installs the headers, the CMake package and the pkg-config file. All paths are relative, so the tree can be moved.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/pullback)
install(DIRECTORY include/ TYPE INCLUDE)
install(TARGETS pullback EXPORT pullbackTargets)
install(EXPORT pullbackTargets NAMESPACE pullback:: DESTINATION ${package_dir})

# Before 1.0 a minor release may break its users.
write_basic_package_version_file(pullbackConfigVersion.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(FILES cmake/pullbackConfig.cmake cmake/dependencies.cmake cmake/generate.cmake
              ${PROJECT_BINARY_DIR}/pullbackConfigVersion.cmake DESTINATION ${package_dir})

cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY ${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig
           OUTPUT_VARIABLE pkgconfig_to_prefix)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}
           OUTPUT_VARIABLE prefix_to_include)
configure_file(cmake/pullback.pc.in pullback.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/pullback.pc DESTINATION ${CMAKE_INSTALL_DATADIR}/pkgconfig)
