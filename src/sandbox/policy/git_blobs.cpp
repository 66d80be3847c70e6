#include "sandbox/policy/git_blobs.hpp"

#include "core/base/scanning.hpp"
#include "sandbox/policy/git_call.hpp"

namespace opkit {

Result<GitObjects> read_objects(const Context& context, const Repository& repository, const Strings& names) {
  GitObjects objects;
  if (names.empty()) return objects;
  HelperCall call = git_call(repository, {.argv = {"cat-file", "--batch"},
                                          .environment = {{"GIT_NO_REPLACE_OBJECTS", "1"}},
                                          .input = join(names, "\n") + '\n'});
  // git gets no working tree, so no setting can make it echo a secret file.
  std::erase(call.read, repository.root);
  call.cwd = call.environment["GIT_WORK_TREE"] = "/";
  const auto listed = run_helper(context, call);
  if (!listed) return fail(listed.error());
  if (listed->exit_code != 0) return fail(Outcome::unavailable, listed->err);
  std::string_view rest = listed->out;
  for (const auto& name : names) {
    const auto header = split(take_until(rest, '\n'), ' ');
    const auto size = header.size() == 3 ? parse_number<std::size_t>(header[2]) : std::nullopt;
    if (!size || *size >= rest.size()) continue;
    objects[name] = {std::string(header[1]), std::string(rest.substr(0, *size))};
    rest.remove_prefix(*size + 1);
  }
  return objects;
}

std::string with_plain_line_ends(std::string_view text) {
  std::string plain;
  plain.reserve(text.size());
  for (const char c : text) {
    if (c == '\n' && plain.ends_with('\r')) plain.pop_back();
    plain += c;
  }
  return plain;
}

}  // namespace opkit
