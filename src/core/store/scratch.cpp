#include "core/store/scratch.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include "core/base/digest.hpp"
#include "core/base/paths.hpp"

namespace opkit {
namespace {

Fd lock_folder(const std::string& path, int how) {
  Fd folder = Fd::open(path, O_RDONLY | O_DIRECTORY);
  if (folder && flock(folder.get(), how) != 0) folder.reset();
  return folder;
}

}  // namespace

Result<ScratchFolder> ScratchFolder::make(const Context& context) {
  const std::string parent = context.state + "/scratch";
  if (auto made = require_state(context).and_then([&] { return make_folders(parent); }); !made)
    return fail(made.error());
  // Keeps another process from sweeping the new folder before it is locked.
  const Fd turn = lock_folder(parent, LOCK_EX);
  for (const auto& entry : readable_entries(parent)) {
    const std::string path = join_path(parent, entry.name);
    if (lock_folder(path, LOCK_EX | LOCK_NB)) remove_tree(path);
  }
  std::string path = join_path(parent, random_id());
  if (auto made = make_folders(path); !made) return fail(made.error());
  Fd lock = lock_folder(path, LOCK_EX);
  if (!lock) return fail(Outcome::unavailable, "cannot lock " + path + ": " + error_text(errno));
  return ScratchFolder(std::move(path), std::move(lock));
}

ScratchFolder::~ScratchFolder() {
  if (lock_) remove_tree(path_);
}

}  // namespace opkit
