// A unit of its own, so that an edit to the page compiles nothing else.
#include "surfaces/web/assets.hpp"

#include "page_files.hpp"

namespace opkit::web {

std::vector<Asset> page_assets() {
  std::vector<Asset> assets;
  assets.reserve(page_files.size());
  for (const auto& file : page_files) assets.push_back({file.name, file.text});
  return assets;
}

}  // namespace opkit::web
