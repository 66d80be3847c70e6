#include "core/base/temp_folder.hpp"

#include <cerrno>
#include <cstdlib>

#include "core/base/files.hpp"
#include "core/base/paths.hpp"

namespace opkit {

std::string temp_root(const std::string& preferred) {
  const char* const own = std::getenv("TMPDIR");  // NOLINT(concurrency-mt-unsafe)
  for (const char* folder : {preferred.c_str(), own != nullptr ? own : "", "/tmp"}) {
    if (auto real = *folder == '/' ? real_path(folder) : std::nullopt) return std::move(*real);
  }
  return "/tmp";
}

Result<TempFolder> TempFolder::make(std::string_view prefix, const std::string& parent) {
  std::string path = join_path(parent, prefix) + "XXXXXX";
  if (mkdtemp(path.data()) == nullptr) {
    const std::string cause = error_text(errno);
    return fail(Outcome::unavailable, "cannot create a folder in " + parent + ": " + cause,
                "set TMPDIR to a folder that you can write");
  }
  TempFolder folder;
  folder.path_ = std::move(path);
  return folder;
}

TempFolder::~TempFolder() {
  if (!path_.empty()) remove_tree(path_);
}

}  // namespace opkit
