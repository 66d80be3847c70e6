#include "sandbox/policy/memo.hpp"

#include <fcntl.h>

#include "core/base/files.hpp"
#include "core/base/paths.hpp"
#include "core/base/scanning.hpp"
#include "core/base/side_by_side.hpp"
#include "core/base/units.hpp"
#include "sandbox/os/descriptors.hpp"

namespace opkit {
namespace {

// Fields end in NUL. Between the version and "end", each starts with a letter that says what it is.
constexpr std::string_view memo_version = "opkit-memo 1";

std::string memo_path(const Context& context, std::string_view name) {
  return fmt::format("{}/{}.memo", context.workspace_state, name);
}

// Its fields point into its text, and so end in NUL.
struct StoredMemo {
  StoredMemo(const Context& context, std::string_view name, std::string_view question)
      : text(context.state.empty() ? "" : read_file(memo_path(context, name), 256 * mib).value_or("")) {
    const auto fields = split(text, '\0');
    if (fields.size() < 3 || fields[0] != memo_version || fields[1].substr(1) != question ||
        fields.back() != "end")
      return;
    for (std::size_t i = 2; i + 1 < fields.size(); ++i) {
      auto& others = fields[i][0] == 's' ? stamps : answers;
      (fields[i][0] == 'f' ? sources : others).push_back(fields[i].substr(1));
    }
    is_sound = sources.size() == stamps.size();
  }

  std::string text;
  std::vector<std::string_view> sources;
  std::vector<std::string_view> stamps;
  std::vector<std::string_view> answers;
  bool is_sound = false;
};

// Reads what `stamp_of` writes.
bool matches_stamp(const FileStatus& status, std::string_view stamp) {
  for (const auto expected :
       {static_cast<std::int64_t>(status.st_ino), status.st_size, change_time(status)}) {
    if (parse_number<std::uint64_t>(take_until(stamp, '.')) != static_cast<std::uint64_t>(expected))
      return false;
  }
  return true;
}

}  // namespace

void Memo::add_source(std::string path) {
  stamps.push_back(stamp_of(path));
  sources.push_back(std::move(path));
}

std::optional<Strings> current_answers(const Context& context, std::string_view name,
                                       std::string_view question) {
  const StoredMemo stored(context, name, question);
  if (!stored.is_sound || stored.sources.empty()) return std::nullopt;
  // Looking the sources up relative to the first spares the kernel most of each path.
  const std::string_view base = stored.sources[0];
  const Fd folder = open_for_lookups(std::string(base));
  const auto is_unchanged = [&](std::size_t i) {
    const std::string_view path = stored.sources[i];
    const bool below = folder && path.size() > base.size() + 1 && is_within(path, base);
    FileStatus status{};
    const bool found = fstatat(folder.get(), below ? &path[base.size() + 1] : path.data(), &status, 0) == 0;
    return found ? matches_stamp(status, stored.stamps[i]) : errno == ENOENT && stored.stamps[i] == "-";
  };
  // Starting a thread costs as much as a few hundred lookups.
  constexpr std::size_t batch = 128;
  const std::size_t count = stored.sources.size();
  const std::size_t threads = count < 4 * batch ? 1 : std::min(std::thread::hardware_concurrency(), 4U);
  std::atomic<bool> changed = false;
  side_by_side((count + batch - 1) / batch, threads, [&](std::size_t number) {
    for (std::size_t i = number * batch; i < std::min(count, (number + 1) * batch) && !changed; ++i) {
      if (!is_unchanged(i)) changed = true;
    }
  });
  if (changed) return std::nullopt;
  return Strings(stored.answers.begin(), stored.answers.end());
}

std::optional<Memo> load_memo(const Context& context, std::string_view name, std::string_view question) {
  const StoredMemo stored(context, name, question);
  if (!stored.is_sound) return std::nullopt;
  const auto copy = [](const auto& fields) { return Strings(fields.begin(), fields.end()); };
  return Memo{copy(stored.sources), copy(stored.stamps), copy(stored.answers)};
}

void save_memo(const Context& context, std::string_view name, std::string_view question, const Memo& memo) {
  if (context.state.empty() || !context.keeps_records) return;
  std::string content = std::string(memo_version) + '\0';
  const auto add = [&](char tag, std::string_view text) {
    content.append(1, tag).append(text).append(1, '\0');
  };
  add('q', question);
  for (const auto& source : memo.sources) add('f', source);
  for (const auto& stamp : memo.stamps) add('s', stamp);
  for (const auto& answer : memo.answers) add('a', answer);
  std::ignore = replace_file(memo_path(context, name), content + "end");
}

}  // namespace opkit
