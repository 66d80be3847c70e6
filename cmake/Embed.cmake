# Writes the files that match the further arguments into `header`, as an `array` of `type`: a name and a
# text each. `name_part` is STEM or FILENAME.
function(opkit_embed header type array name_part)
  list(TRANSFORM ARGN PREPEND "${PROJECT_SOURCE_DIR}/" OUTPUT_VARIABLE patterns)
  file(GLOB files CONFIGURE_DEPENDS ${patterns})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  foreach(file IN LISTS files)
    cmake_path(GET file ${name_part} name)
    file(READ "${file}" text)
    string(APPEND rows "{\"${name}\", R\"pack(${text})pack\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT "${header}" @ONLY CONTENT [[
#pragma once
#include <array>
#include <string_view>
namespace opkit {
struct @type@ { std::string_view name, text; };
inline constexpr auto @array@ = std::to_array<@type@>({
@rows@});
}
]])
endfunction()
