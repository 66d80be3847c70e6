#include "sandbox/policy/digest_set.hpp"

#include <fcntl.h>

#include "core/base/files.hpp"
#include "core/base/paths.hpp"
#include "core/base/units.hpp"

namespace opkit {
namespace {

// Starts each addition, so that the file needs no moment of creation, and a torn line stays alone.
constexpr std::string_view digests_version = "\nv1\n";
constexpr std::size_t most_digests = 100'000;

}  // namespace

Result<const std::set<std::string>*> DigestSet::all() {
  if (digests_) return &*digests_;
  const auto text = path_.empty() ? std::string() : read_file_or_nothing(path_, 256 * mib);
  if (!text) return fail(text.error());
  auto lines = split(*text, '\n');
  std::erase(lines, "v1");
  digests_.emplace(lines.begin(), lines.end());
  if (lines.size() > most_digests) {
    const auto newer = static_cast<std::size_t>(lines[lines.size() / 2].data() - text->data());
    std::ignore = replace_file(path_, std::string(digests_version) + text->substr(newer));
  }
  return &*digests_;
}

bool DigestSet::has(const std::string& digest) {
  const auto digests = all();
  return digests && (*digests)->contains(digest);
}

Result<void> DigestSet::add(const Strings& digests) {
  if (const auto known = all(); !known) return fail(known.error());
  std::string text;
  for (const auto& digest : digests) {
    if (digests_->insert(digest).second) text += digest + '\n';
  }
  if (text.empty() || path_.empty()) return {};
  if (auto made = make_folders(std::string(parent_of(path_))); !made) return made;
  const Fd file = Fd::open(path_, O_WRONLY | O_CREAT | O_APPEND);
  if (file && write_all(file.get(), std::string(digests_version) + text)) return {};
  return fail(Outcome::unavailable, fmt::format("cannot write {}: {}", path_, error_text(errno)));
}

}  // namespace opkit
