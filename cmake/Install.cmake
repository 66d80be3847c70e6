include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/opkit")
install(TARGETS opkit-cli opkit-agent)
install(TARGETS opkit opkit-curl EXPORT opkit-targets INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY include/opkit TYPE INCLUDE)
install(EXPORT opkit-targets NAMESPACE opkit:: DESTINATION "${package_folder}")

write_basic_package_version_file(opkit-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/opkit-config.cmake "${PROJECT_BINARY_DIR}/opkit-config-version.cmake"
        DESTINATION "${package_folder}")
