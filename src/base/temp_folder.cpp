#include "base/temp_folder.hpp"

#include <cerrno>
#include <cstdlib>

#include "base/files.hpp"
#include "base/paths.hpp"

namespace opkit {

std::string temp_root(const std::string& preferred) {
  return real_path(preferred).value_or(real_path("/tmp").value_or("/tmp"));
}

Result<TempFolder> TempFolder::make(std::string_view prefix, const std::string& parent) {
  std::string path = join_path(parent, prefix) + "XXXXXX";
  if (mkdtemp(path.data()) == nullptr) {
    const std::string cause = error_text(errno);
    return fail(Outcome::unavailable, "cannot create a folder in " + parent + ": " + cause);
  }
  TempFolder folder;
  folder.path_ = std::move(path);
  return folder;
}

TempFolder::~TempFolder() {
  if (!path_.empty()) remove_tree(path_);
}

}  // namespace opkit
