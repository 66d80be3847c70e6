add_library(opkit STATIC)
add_library(opkit::opkit ALIAS opkit)
opkit_configure(opkit)
file(GLOB folders CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" core/* sandbox/* features/* surfaces/*)
list(REMOVE_ITEM folders surfaces/curl)
opkit_add_folders(opkit call ${folders})
target_include_directories(opkit PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
# The public headers use Boost.Describe where they find it.
target_include_directories(opkit SYSTEM INTERFACE "$<BUILD_INTERFACE:${OPKIT_BOOST_INCLUDE}>")
target_compile_features(opkit PUBLIC cxx_std_20)
target_compile_definitions(opkit PRIVATE OPKIT_VERSION="${PROJECT_VERSION}")
target_link_libraries(opkit
  PUBLIC nlohmann_json::nlohmann_json tl::expected
  PRIVATE Threads::Threads ${OPKIT_RE2} ${OPKIT_SODIUM} ${OPKIT_YAML})
target_precompile_headers(opkit PRIVATE core/base/precompiled.hpp)
set_source_files_properties(core/base/fmt_library.cpp surfaces/web/assets.cpp surfaces/web/http.cpp PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)

# This code runs in processes that share opkit's memory but have no thread data of their own.
# Unoptimised, it would call memset, which a sanitizer replaces with code that uses such data.
file(GLOB bare_sources CONFIGURE_DEPENDS sandbox/linux/bare/*.cpp)
set_source_files_properties(${bare_sources} PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON
  COMPILE_OPTIONS "-O2;-fno-sanitize=all;-fno-stack-protector;-fno-exceptions;-fno-builtin")

add_executable(opkit-filters sandbox/linux/filters_main.cpp)
set_target_properties(opkit-filters PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
target_include_directories(opkit-filters PRIVATE .)
target_link_libraries(opkit-filters PRIVATE ${OPKIT_SECCOMP})
add_custom_command(OUTPUT generated/seccomp_filters.hpp
  COMMAND ${CMAKE_COMMAND} -E make_directory generated
  COMMAND opkit-filters generated/seccomp_filters.hpp
  DEPENDS opkit-filters)
target_sources(opkit PRIVATE generated/seccomp_filters.hpp)
opkit_embed(generated/builtin_packs.hpp BuiltinPack builtin_packs STEM packs/*.toml)
opkit_embed(generated/page_files.hpp PageFile page_files FILENAME web/*.html web/*.css web/*.js web/*.svg)
target_include_directories(opkit SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")

opkit_add_program(opkit-cli surfaces/cli/main.cpp)
set_target_properties(opkit-cli PROPERTIES OUTPUT_NAME opkit)
if(NOT PROJECT_IS_TOP_LEVEL AND NOT OPKIT_INSTALL)
  set_target_properties(opkit-cli PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

# libcurl is slow to load and does not link statically, so only those who talk to a model link it.
add_library(opkit-curl STATIC surfaces/curl/transport.cpp)
add_library(opkit::curl ALIAS opkit-curl)
set_target_properties(opkit-curl PROPERTIES EXPORT_NAME curl)
opkit_configure(opkit-curl)
target_include_directories(opkit-curl SYSTEM PRIVATE ${OPKIT_CURL_INCLUDE})
target_link_libraries(opkit-curl PUBLIC opkit PRIVATE ${OPKIT_CURL})

# The same command line with an HTTP client. opkit hands over to it.
block()
  set(OPKIT_STATIC OFF)
  opkit_add_program(opkit-agent surfaces/cli/main.cpp)
endblock()
target_compile_definitions(opkit-agent PRIVATE OPKIT_WITH_CURL)
target_link_libraries(opkit-agent PRIVATE opkit::curl)
add_dependencies(opkit-cli opkit-agent)
