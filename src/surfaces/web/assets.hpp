#pragma once

#include <string_view>
#include <vector>

namespace opkit::web {

struct Asset {
  std::string_view name;
  std::string_view text;
};

/// The files of web/, as they were at build time.
std::vector<Asset> page_assets();

}  // namespace opkit::web
