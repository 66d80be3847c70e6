#include "core/store/running_calls.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/digest.hpp"
#include "core/base/json.hpp"
#include "core/base/units.hpp"

namespace opkit {
namespace {

std::string running_note_path(const Context& context, const std::string& id) {
  return context.workspace_state + "/running/" + id;
}

Fd make_running_note(const Context& context, const std::string& path) {
  if (!require_state(context) || !make_folders(running_note_path(context, ""))) return {};
  std::ignore = running_calls(context);
  return Fd::open(path, O_RDWR | O_CREAT | O_TRUNC);
}

}  // namespace

RunningNote::RunningNote(const Context& context, const Json& account)
    : path_(running_note_path(context, text_member(account, "id"))),
      claim_(make_running_note(context, path_)) {
  if (claim_) write_all(claim_.fd(), dump_json(account));
}

RunningNote::~RunningNote() {
  if (claim_.fd() >= 0) unlink(path_.c_str());
}

std::vector<std::string> running_calls(const Context& context) {
  std::vector<std::string> ids;
  if (!require_state(context)) return ids;
  for (const auto& entry : readable_entries(running_note_path(context, ""))) {
    const std::string path = running_note_path(context, entry.name);
    // A note is claimed before it is written.
    if (status_of(path).value_or(FileStatus{}).st_size == 0) continue;
    if (is_claimed(path)) {
      ids.push_back(entry.name);
    } else {
      unlink(path.c_str());
    }
  }
  std::ranges::sort(ids);
  return ids;
}

Json running_account(const Context& context, const std::string& id) {
  const std::string path = running_note_path(context, id);
  if (!is_id(id) || !require_state(context) || !is_claimed(path)) return nullptr;
  return read_file(path, mib).and_then(parse_json).value_or(Json());
}

}  // namespace opkit
