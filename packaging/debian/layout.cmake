# Run by CPack on the staged files, to put them where Debian looks.
if(CPACK_GENERATOR STREQUAL "DEB")
  set(share "${CPACK_TEMPORARY_DIRECTORY}/usr/share")
  file(RENAME "${share}/zsh/site-functions" "${share}/zsh/vendor-completions")
  # Slim images drop all else in share/doc.
  file(RENAME "${share}/doc/opkit/NOTICES.txt" "${share}/doc/opkit/copyright")
  execute_process(COMMAND gzip -9n "${share}/man/man1/opkit.1" COMMAND_ERROR_IS_FATAL ANY)
endif()
