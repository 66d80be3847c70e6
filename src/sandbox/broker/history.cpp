#include "sandbox/broker/history.hpp"

#include <sodium.h>

#include <boost/uuid/detail/sha1.hpp>
#include <set>
#include <span>

#include "core/base/paths.hpp"
#include "core/base/scanning.hpp"
#include "sandbox/policy/git_blobs.hpp"
#include "sandbox/policy/git_call.hpp"

namespace opkit::broker {
namespace {

constexpr std::size_t sha1_digits = 40;

template <class Words>
std::string in_hexadecimal(const Words& words) {
  std::string digits;
  for (auto word : words)
    digits +=
        fmt::format("{:0{}x}", static_cast<std::make_unsigned_t<decltype(word)>>(word), 2 * sizeof word);
  return digits;
}

bool is_named(const GitObject& object, const std::string& name) {
  const std::string stored = fmt::format("{} {}{}{}", object.type, object.bytes.size(), '\0', object.bytes);
  if (name.size() == sha1_digits) {
    boost::uuids::detail::sha1 hash;
    boost::uuids::detail::sha1::digest_type words{};
    hash.process_bytes(stored.data(), stored.size());
    hash.get_digest(words);
    return in_hexadecimal(std::span(words)) == name;
  }
  std::array<unsigned char, crypto_hash_sha256_BYTES> bytes{};
  crypto_hash_sha256(bytes.data(), reinterpret_cast<const unsigned char*>(stored.data()), stored.size());
  return in_hexadecimal(bytes) == name;
}

// All recent commits, and the trees and blobs of those that change something at `root`.
Result<std::set<std::string>> suggested_objects(const Context& context, const Repository& repository,
                                                const Strings& tips, const std::string& root) {
  std::set<std::string> names(tips.begin(), tips.end());
  for (const Strings& selection :
       {Strings{"--max-count=100000"},
        Strings{"--objects", "--no-object-names", "--missing=allow-any", "--full-history", "--", root}}) {
    Strings argv{"--literal-pathspecs", "rev-list", "--ignore-missing", "--stdin"};
    argv.insert(argv.end(), selection.begin(), selection.end());
    const auto listed =
        run_helper(context, git_call(repository, {.argv = std::move(argv),
                                                  .environment = {{"GIT_NO_REPLACE_OBJECTS", "1"}},
                                                  .input = join(tips, "\n") + '\n'}));
    if (!listed) return fail(listed.error());
    if (listed->exit_code != 0) return fail(Outcome::unavailable, listed->err);
    for (const auto name : split(listed->out, '\n')) names.emplace(name);
  }
  return names;
}

class HistoryWalk {
 public:
  HistoryWalk(const GitObjects& objects, const std::string& root, const PastFileVisitor& visit)
      : objects_(objects), root_(root), visit_(visit) {}

  void from(const Strings& tips) {
    for (const auto& tip : tips) add({tip, "", 0});
    while (!ahead_.empty()) {
      const Step step = std::move(ahead_.back());
      ahead_.pop_back();
      const auto found = objects_.find(step.name);
      if (found == objects_.end() || !is_named(found->second, step.name)) continue;
      const auto& [type, bytes] = found->second;
      if (type == "tree") follow_entries(step, bytes);
      if (type == "blob" && is_within(step.path, root_)) visit_(step.path, step.mode, bytes);
      if ((type == "commit" || type == "tag") && step.path.empty()) follow_header(bytes);
    }
  }

 private:
  struct Step {
    std::string name;
    std::string path;
    mode_t mode;

    bool operator<(const Step& other) const {
      return std::tie(name, path, mode) < std::tie(other.name, other.path, other.mode);
    }
  };

  void add(Step step) {
    if (seen_.insert(step).second) ahead_.push_back(std::move(step));
  }

  void follow_header(std::string_view rest) {
    for (auto line = take_until(rest, '\n'); is_one_of(take_until(line, ' '), {"tree", "parent", "object"});
         line = take_until(rest, '\n'))
      add({std::string(line), "", 0});
  }

  // Each is a mode in octal, a space, a name, a NUL and an object's name in binary.
  void follow_entries(const Step& tree, std::string_view rest) {
    while (!rest.empty()) {
      mode_t mode = 0;
      for (const char digit : take_until(rest, ' ')) mode = (mode << 3U) | (static_cast<mode_t>(digit) & 7U);
      const std::string path =
          fmt::format("{}{}{}", tree.path, tree.path.empty() ? "" : "/", take_until(rest, '\0'));
      const std::string_view object = rest.substr(0, tree.name.size() / 2);
      rest.remove_prefix(object.size());
      if (is_within(path, root_) || is_within(root_, path)) add({in_hexadecimal(object), path, mode});
    }
  }

  const GitObjects& objects_;
  const std::string& root_;
  const PastFileVisitor& visit_;
  std::set<Step> seen_;
  std::vector<Step> ahead_;
};

}  // namespace

Result<void> visit_history(const Context& context, const Repository& repository, const Strings& tips,
                           const std::string& root, const PastFileVisitor& visit) {
  return suggested_objects(context, repository, tips, root)
      .and_then(
          [&](const auto& names) { return read_objects(context, repository, {names.begin(), names.end()}); })
      .map([&](const GitObjects& objects) { HistoryWalk(objects, root, visit).from(tips); });
}

}  // namespace opkit::broker
