# Warnings, sanitizers and linking, the same for every target of the project.
function(opkit_configure target)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers
    -ffunction-sections -fdata-sections -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=
    $<$<BOOL:${OPKIT_WERROR}>:-Werror>)
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/src")
  target_include_directories(${target} SYSTEM PRIVATE
    ${OPKIT_BOOST_INCLUDE} ${OPKIT_FMT_INCLUDE} ${OPKIT_RAPIDJSON_INCLUDE}
    ${OPKIT_TOML_INCLUDE} ${OPKIT_UTF8_INCLUDE})
  # Our copy of fmt gets symbols of its own, so that a program which links the library may use any other.
  target_compile_definitions(${target} PRIVATE
    "FMT_BEGIN_NAMESPACE=namespace fmt { inline namespace in_opkit {" "FMT_END_NAMESPACE=}}")
  if(OPKIT_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=${OPKIT_SANITIZE} -fno-sanitize-recover=all)
    target_link_options(${target} PUBLIC -fsanitize=${OPKIT_SANITIZE})
  endif()
endfunction()

function(opkit_add_program target)
  add_executable(${target} ${ARGN})
  opkit_configure(${target})
  target_link_libraries(${target} PRIVATE opkit::opkit)
  target_link_options(${target} PRIVATE -Wl,--gc-sections $<$<BOOL:${OPKIT_STATIC}>:-static-pie>)
  if(OPKIT_SANITIZE)
    # The sanitizers' tables take half a million relocations, which every start would have to apply.
    target_link_options(${target} PRIVATE -no-pie)
  endif()
  if(OPKIT_STATIC)
    # The linker writes in small pieces, and the kernel caches the file so. A copy starts 0.2 ms sooner.
    add_custom_command(TARGET ${target} POST_BUILD
      COMMAND cp $<TARGET_FILE:${target}> $<TARGET_FILE:${target}>.new
      COMMAND mv $<TARGET_FILE:${target}>.new $<TARGET_FILE:${target}>)
  endif()
endfunction()

# Adds every source below each folder. A unity build compiles a folder as one unit, so names with
# internal linkage must be unique within their folder.
function(opkit_add_folders target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  foreach(folder IN LISTS ARGN)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${folder}/*.cpp")
    list(FILTER sources EXCLUDE REGEX "main\\.cpp$")
    target_sources(${target} PRIVATE ${sources})
    cmake_path(GET folder FILENAME unit)
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${unit})
  endforeach()
endfunction()
