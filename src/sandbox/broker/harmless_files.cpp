#include "sandbox/broker/harmless_files.hpp"

#include "core/base/paths.hpp"
#include "sandbox/broker/protected_files.hpp"
#include "sandbox/policy/hidden_files.hpp"

namespace opkit::broker {

void HarmlessFiles::note(const Place& place) {
  const auto& secret_files = setting_.harmless_secret_files;
  if (secret_files ? !secret_files->may_be_secret(place.path) : !is_secret_name(place.name)) return;
  // One that the user has saved since the call began was never judged.
  if (place.status && !was_written(place.path) &&
      std::chrono::nanoseconds(change_time(*place.status)) > setting_.start.time_since_epoch())
    return;
  written_.insert(place.path);
  if (secret_files && setting_.journal != nullptr && is_within(place.path, setting_.rules.workspace))
    open_[place.path] =
        Fd(openat(place.folder.get(), place.name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
}

void HarmlessFiles::settle(bool is_the_end) {
  std::erase_if(open_, [&](const auto& entry) {
    const auto& [path, file] = entry;
    if (!file) return true;
    // At the end only someone else can still have it open.
    if (is_open_for_writing(file)) return is_the_end;
    if (const auto bytes = read_all(file.get(), 4 * mib, path)) note_harmless(setting_.context, *bytes);
    return true;
  });
}

}  // namespace opkit::broker
