find_package(Threads REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(tl-expected REQUIRED)

# These are used as headers alone, so they need no static archive.
find_path(OPKIT_BOOST_INCLUDE boost/beast/http/parser.hpp REQUIRED)
find_path(OPKIT_FMT_INCLUDE fmt/core.h REQUIRED)
find_path(OPKIT_TOML_INCLUDE toml++/toml.h REQUIRED)
find_path(OPKIT_UTF8_INCLUDE utf8.h PATH_SUFFIXES utf8cpp REQUIRED)

find_library(OPKIT_SECCOMP seccomp REQUIRED)
block(PROPAGATE OPKIT_RE2 OPKIT_SODIUM OPKIT_YAML)
  if(OPKIT_STATIC)
    set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
  endif()
  find_library(OPKIT_RE2 re2 REQUIRED)
  find_library(OPKIT_SODIUM sodium REQUIRED)
  find_library(OPKIT_YAML yaml-cpp REQUIRED)
endblock()
