#include "core/store/open_page.hpp"

#include <fcntl.h>

namespace opkit {
namespace {

using WholeFileLock = struct flock;

bool set_claim(const Fd& file, short type) {
  WholeFileLock lock{.l_type = type, .l_whence = SEEK_SET};
  return file && fcntl(file.get(), F_OFD_SETLK, &lock) == 0;
}

std::string page_file_path(const Context& context) { return context.workspace_state + "/page.lock"; }

}  // namespace

Claim::Claim(Fd file) : file_(std::move(file)), held_(set_claim(file_, F_RDLCK)) {}

Claim::~Claim() { set_claim(file_, F_UNLCK); }

bool is_claimed(const std::string& path) {
  const Fd file = Fd::open(path, O_RDONLY);
  WholeFileLock lock{.l_type = F_WRLCK, .l_whence = SEEK_SET};
  return file && fcntl(file.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

Fd open_page_file(const Context& context) {
  if (!require_state(context) || !make_folders(context.workspace_state)) return {};
  return Fd::open(page_file_path(context), O_RDWR | O_CREAT);
}

bool page_is_open(const Context& context) {
  return !context.workspace_state.empty() && is_claimed(page_file_path(context)) &&
         require_state(context).has_value();
}

}  // namespace opkit
