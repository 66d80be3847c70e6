#pragma once

#include <string>
#include <string_view>

#include "core/manifest/document.hpp"

namespace opkit::toml_reader {

/// The text behind one entry of `use`.
struct PackSource {
  std::string label;  ///< Names it in errors and origins.
  std::string text;
  std::string file;  ///< Empty for a built-in pack.
  std::string stamp;
  bool in_workspace = false;
};

/// A built-in pack by its name, or a file by its path from the workspace. Throws at the entry's line.
PackSource find_pack(const Node& entry, const std::string& workspace);

}  // namespace opkit::toml_reader
