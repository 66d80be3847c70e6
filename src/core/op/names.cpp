#include "core/op/names.hpp"

#include <algorithm>
#include <array>

#include "core/base/scanning.hpp"
#include "opkit/op.hpp"

namespace opkit {

std::string name_hint(std::string_view typed, const Strings& known, std::string_view plural) {
  if (known.empty()) return fmt::format("there are no {}", plural);
  if (const auto nearest = nearest_name(typed, known)) return fmt::format("did you mean '{}'?", *nearest);
  constexpr std::size_t most_listed = 25;
  return fmt::format("the {} are: {}", plural, list_some(known, most_listed));
}

std::string list_some(const Strings& names, std::size_t most) {
  if (names.size() <= most) return join(names, ", ");
  return fmt::format("{} and {} more",
                     join({names.begin(), names.begin() + static_cast<std::ptrdiff_t>(most)}, ", "),
                     names.size() - most);
}

Strings outcome_names() { return names_of(outcome_table); }

std::string slug_of(std::string_view text) {
  std::string spaced = lower_case(text);
  std::ranges::replace_if(spaced, [](char c) { return !is_letter(c) && !is_digit(c); }, ' ');
  const auto words = split(spaced, ' ');
  return join({words.begin(), words.end()}, "-");
}

std::string claim_name(const std::string& stem, std::set<std::string>& taken) {
  std::string name = stem;
  for (int number = 2; !taken.insert(name).second; ++number) name = fmt::format("{}-{}", stem, number);
  return name;
}

Result<const Op*> Catalog::find(std::string_view op_name) const {
  if (const auto found = std::ranges::find(ops, op_name, &Op::name); found != ops.end()) return &*found;
  const Strings known = names_of(ops);
  return fail(
      Outcome::invalid, "unknown op " + in_quotes(op_name),
      known.empty() ? "there are no ops: declare one in opkit.toml" : name_hint(op_name, known, "ops"));
}

bool looks_like_credential(std::string_view name) {
  const std::string lower = lower_case(name);
  const auto words = split(lower, '_');
  if (words.empty() || is_one_of(words.back(), {"file", "path", "dir", "home", "url", "sock", "id", "name",
                                                "type", "helper", "parallelism"}))
    return false;
  if (words.size() > 1 && is_one_of(words.back(), {"key", "pass", "pwd", "pat", "auth"})) return true;
  constexpr auto signs = std::to_array<std::string_view>(
      {"token", "secret", "password", "passwd", "passphrase", "apikey", "credential"});
  return std::ranges::any_of(signs, [&](std::string_view sign) { return contains(lower, sign); });
}

}  // namespace opkit
