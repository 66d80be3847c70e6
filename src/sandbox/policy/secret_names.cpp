#include "sandbox/policy/secret_names.hpp"

#include <unistd.h>

#include "core/base/files.hpp"
#include "core/base/scanning.hpp"
#include "core/base/units.hpp"
#include "core/manifest/manifest.hpp"
#include "core/store/secrets.hpp"
#include "sandbox/policy/memo.hpp"
#include "sandbox/policy/secret_files.hpp"

namespace opkit {
namespace {

constexpr std::string_view secret_names_memo = "secret-names";

// `exec` must work while the manifest has a mistake, if only to mend it. So whatever it quotes counts then.
Result<Strings> names_in_broken_manifest(const Context& context, const std::string& path) {
  return read_file_or_nothing(path, 16 * mib).map([&](const std::string& text) {
    Strings names = load_memo(context, secret_names_memo, {}).value_or(Memo()).answers;
    for (const auto& [name, value] : context.environment) {
      if (contains(text, '"' + name + '"') || contains(text, '\'' + name + '\'')) names.push_back(name);
    }
    return names;
  });
}

Result<Strings> secret_names_of_ops(const Context& context) {
  const std::string path = join_path(context.workspace, manifest_name);
  if (const auto found = look_up(path); found && !*found) return Strings();
  if (auto names = current_answers(context, secret_names_memo, {})) return std::move(*names);
  auto manifest = load_manifest(context.workspace);
  if (!manifest) return names_in_broken_manifest(context, path);
  Memo memo{std::move(manifest->files), std::move(manifest->stamps), {}};
  for (const auto& op : manifest->catalog.ops)
    memo.answers.insert(memo.answers.end(), op.grants.secrets.begin(), op.grants.secrets.end());
  save_memo(context, secret_names_memo, {}, memo);
  return memo.answers;
}

// `written` is the rest of the line. Where a shell would work the value out, it may be any.
bool may_give(std::string_view written, std::string_view value) {
  written = trim(written);
  if (written.find_first_of("$`\\~") != std::string_view::npos || written == value) return true;
  if (written.find_first_of("\"'") != 0) return written.substr(0, written.find_first_of(" \t;")) == value;
  const auto end = written.find(written[0], 1);
  return end == std::string_view::npos || written.substr(1, end - 1) == value;
}

// Takes `NAME=` at the start of any word, as a shell does, and `NAME =` or `NAME:` where dotenv readers do.
template <class Visit>
void visit_assignments(std::string_view line, Visit visit) {
  const auto in_name = [](char c) { return is_letter(c) || is_digit(c) || c == '_'; };
  for (std::size_t start = 0, end = 0; start < line.size(); start = ++end) {
    while (end < line.size() && in_name(line[end])) ++end;
    if (end == start || (start > 0 && !contains(" \t;{", line.substr(start - 1, 1)))) continue;
    const bool leads = start == 0 || (line.starts_with("export") && trim(line.substr(0, start)) == "export");
    const auto sign = leads ? line.find_first_not_of(" \t", end) : end;
    if (sign < line.size() && (line[sign] == '=' || (leads && line[sign] == ':')))
      visit(line.substr(start, end - start), line.substr(sign + 1));
  }
}

Result<void> add_assignments(const Context& context, const std::string& file, Assignments& assignments) {
  const auto text = read_file(file, mib);
  if (!text) {
    // The caller cannot have taken a variable from a file that is closed to it.
    if (text.error().outcome != Outcome::unavailable || (access(file.c_str(), R_OK) != 0 && errno == EACCES))
      return {};
    return fail(text.error());
  }
  for (const auto line : split(std::string_view(*text).substr(mark_size(*text)), '\n')) {
    if (trim(line).starts_with('#')) continue;
    visit_assignments(trim(line), [&](std::string_view name, std::string_view written) {
      const auto own = context.environment.find(name);
      if (own == context.environment.end()) return;
      Assignment& assignment = assignments.try_emplace(own->first, Assignment{file}).first->second;
      assignment.may_be_source = assignment.may_be_source || may_give(written, own->second);
    });
  }
  return {};
}

Strings hidden_places(const Context& context, const Policy& policy) {
  Strings places;
  for (const auto& [path, access] : policy.paths) {
    if (access == Access::hidden && is_within(path, context.workspace) && !policy.stand_ins.contains(path))
      places.push_back(path);
  }
  if (const std::string own = join_path(context.home, ".env");
      !context.home.empty() && policy.access_to(own) == Access::hidden)
    places.push_back(own);
  return places;
}

}  // namespace

Result<Strings> declared_secret_names(const Context& context) {
  auto names = secret_names_of_ops(context);
  if (!names || !require_state(context)) return names;
  // A store that cannot be read gives no call a secret either.
  for (auto& name : stored_secret_names(context).value_or(Strings())) names->push_back(std::move(name));
  return names;
}

Result<Assignments> assignments_in_hidden_files(const Context& context, const Policy& policy) {
  Assignments assignments;
  for (Strings places = hidden_places(context, policy); !places.empty();) {
    const std::string path = std::move(places.back());
    places.pop_back();
    const auto found = look_up(path, Links::follow);
    if (found && !*found) continue;
    const auto status = found.value_or(std::nullopt);
    if (status && S_ISDIR(status->st_mode)) {
      for (const auto& entry : readable_entries(path)) {
        if (entry.type == EntryType::file && is_secret_name(entry.name))
          places.push_back(join_path(path, entry.name));
      }
    } else if (!status || (S_ISREG(status->st_mode) && std::cmp_less_equal(status->st_size, mib))) {
      if (auto added = add_assignments(context, path, assignments); !added) return fail(added.error());
    }
  }
  return assignments;
}

}  // namespace opkit
