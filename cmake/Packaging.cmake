# What is installed beside the programs and the library, and CPack's .deb and tarball.
set(made "${PROJECT_BINARY_DIR}/packaging")
file(MAKE_DIRECTORY "${made}")

# Installs what `opkit ARGN` prints as the file `name`.
function(opkit_install_output name destination)
  add_custom_command(OUTPUT "${made}/${name}" COMMAND opkit-cli ${ARGN} > "${made}/${name}"
                     DEPENDS opkit-cli VERBATIM)
  target_sources(opkit-shell-files PRIVATE "${made}/${name}")
  install(FILES "${made}/${name}" DESTINATION "${destination}")
endfunction()

add_custom_target(opkit-shell-files ALL)
opkit_install_output(opkit.1 "${CMAKE_INSTALL_MANDIR}/man1" manual)
opkit_install_output(opkit "${CMAKE_INSTALL_DATADIR}/bash-completion/completions" completion bash)
opkit_install_output(_opkit "${CMAKE_INSTALL_DATADIR}/zsh/site-functions" completion zsh)
opkit_install_output(opkit.fish "${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d" completion fish)
opkit_install_output(manifest.schema.json "${CMAKE_INSTALL_DATADIR}/opkit" schema --format manifest)

install(FILES packaging/apparmor-profile DESTINATION "${CMAKE_INSTALL_DATADIR}/opkit")
install(FILES README.md ARCHITECTURE.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
# With libopkit.a, this lets a user link opkit against another glibc, as the LGPL asks.
install(FILES $<TARGET_OBJECTS:opkit-cli> DESTINATION "${CMAKE_INSTALL_LIBDIR}/opkit" RENAME main.o)

# One file of each library whose code ends up in the programs.
find_file(OPKIT_JSON_HEADER nlohmann/json.hpp)
find_file(OPKIT_EXPECTED_HEADER tl/expected.hpp)
execute_process(
  COMMAND "${CMAKE_COMMAND}" -E env "OPKIT_SYSROOT=${CMAKE_SYSROOT}"
    "${PROJECT_SOURCE_DIR}/packaging/notices" "${CMAKE_CXX_COMPILER}"
    "${OPKIT_RE2}" "${OPKIT_SODIUM}" "${OPKIT_YAML}" "${OPKIT_JSON_HEADER}" "${OPKIT_EXPECTED_HEADER}"
    "${OPKIT_BOOST_INCLUDE}/boost/version.hpp" "${OPKIT_FMT_INCLUDE}/fmt/core.h"
    "${OPKIT_TOML_INCLUDE}/toml++/toml.h" "${OPKIT_UTF8_INCLUDE}/utf8.h"
    "${OPKIT_RAPIDJSON_INCLUDE}/rapidjson/reader.h"
  OUTPUT_FILE "${made}/NOTICES.txt" ERROR_VARIABLE problem RESULT_VARIABLE failed)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS packaging/notices)
if(failed)
  message(STATUS "No .deb or tarball can be made, since the libraries' notices were not found: ${problem}")
  file(REMOVE "${PROJECT_BINARY_DIR}/CPackConfig.cmake")
  return()
endif()
install(FILES "${made}/NOTICES.txt" TYPE DOC)

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The opkit project" CACHE STRING "The Maintainer field of the .deb")
set(CPACK_PACKAGE_DESCRIPTION "Every call is validated, confined, bounded, given one outcome and recorded.")
set(CPACK_PACKAGE_DIRECTORY "${PROJECT_BINARY_DIR}/packages")
set(CPACK_PACKAGE_FILE_NAME "opkit-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PRE_BUILD_SCRIPTS "${PROJECT_SOURCE_DIR}/packaging/debian/layout.cmake")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
if(CMAKE_CROSSCOMPILING)
  # dpkg-shlibdeps knows only this machine's libraries. These are opkit-agent's, as Debian 12 has them.
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.36), libcurl4, libgcc-s1, libstdc++6 (>= 12)")
else()
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, git, jq")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA
  "${PROJECT_SOURCE_DIR}/packaging/debian/postinst" "${PROJECT_SOURCE_DIR}/packaging/debian/prerm")
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
