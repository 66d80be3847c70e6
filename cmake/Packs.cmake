# Writes the text of packs/*.toml into a header, as the array `builtin_packs`.
function(opkit_embed_packs header)
  file(GLOB files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/packs/*.toml")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  foreach(file IN LISTS files)
    cmake_path(GET file STEM name)
    file(READ "${file}" text)
    string(APPEND rows "{\"${name}\", R\"pack(${text})pack\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT "${header}" @ONLY CONTENT [[
#pragma once
#include <array>
#include <string_view>
namespace opkit {
struct BuiltinPack { std::string_view name, text; };
inline constexpr auto builtin_packs = std::to_array<BuiltinPack>({
@rows@});
}
]])
endfunction()
