#include "policy/memo.hpp"

#include "base/files.hpp"
#include "base/units.hpp"

namespace opkit {
namespace {

// Fields end in NUL. Between the version and "end", each starts with a letter that says what it is.
constexpr std::string_view memo_version = "opkit-memo 1";

std::string memo_path(const Site& site, std::string_view name) {
  return fmt::format("{}/{}.memo", site.workspace_state, name);
}

}  // namespace

void Memo::add_source(std::string path) {
  stamps.push_back(stamp_of(path));
  sources.push_back(std::move(path));
}

bool Memo::is_current() const {
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (stamp_of(sources[i]) != stamps[i]) return false;
  }
  return true;
}

std::optional<Memo> load_memo(const Site& site, std::string_view name, std::string_view question) {
  if (site.state.empty()) return std::nullopt;
  const auto content = read_file(memo_path(site, name), 256 * mib);
  if (!content) return std::nullopt;
  const auto fields = split(*content, '\0');
  if (fields.size() < 3 || fields[0] != memo_version || fields[1].substr(1) != question ||
      fields.back() != "end")
    return std::nullopt;
  Memo memo;
  for (std::size_t i = 2; i + 1 < fields.size(); ++i) {
    Strings& list = fields[i][0] == 'f' ? memo.sources : (fields[i][0] == 's' ? memo.stamps : memo.answers);
    list.emplace_back(fields[i].substr(1));
  }
  if (memo.sources.size() != memo.stamps.size()) return std::nullopt;
  return memo;
}

void save_memo(const Site& site, std::string_view name, std::string_view question, const Memo& memo) {
  if (site.state.empty() || !site.keeps_records) return;
  std::string content = std::string(memo_version) + '\0';
  const auto add = [&](char tag, std::string_view text) {
    content.append(1, tag).append(text).append(1, '\0');
  };
  add('q', question);
  for (const auto& source : memo.sources) add('f', source);
  for (const auto& stamp : memo.stamps) add('s', stamp);
  for (const auto& answer : memo.answers) add('a', answer);
  std::ignore = replace_file(memo_path(site, name), content + "end");
}

}  // namespace opkit
