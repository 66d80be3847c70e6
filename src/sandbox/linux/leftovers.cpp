#include <algorithm>

#include "sandbox/linux/layout.hpp"

namespace opkit {

std::vector<Leftover> find_leftovers(const Layout& layout, const std::string& root) {
  std::vector<Leftover> found;
  for (const auto& top : layout.thrown_away) {
    for (Strings folders{top}; !folders.empty();) {
      const std::string folder = std::move(folders.back());
      folders.pop_back();
      // The command may have put a link in its place.
      if (const auto status = link_status_of(root + folder); !status || !S_ISDIR(status->st_mode)) continue;
      for (const auto& entry : readable_entries(root + folder)) {
        const std::string path = join_path(folder, entry.name);
        const auto ours = std::ranges::find(layout.nodes, path, &bare::Node::path);
        if (ours == layout.nodes.end()) {
          found.push_back({root + path, relative_to(path, top), top == layout.home});
        } else if (ours->changeable && path != layout.home) {
          folders.push_back(path);
        }
      }
    }
  }
  return found;
}

}  // namespace opkit
