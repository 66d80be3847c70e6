#include "op/names.hpp"

#include <algorithm>

#include "opkit/op.hpp"

namespace opkit {

bool is_among(std::string_view word, std::string_view words) {
  if (word.empty() || contains(word, " ")) return false;
  for (auto at = words.find(word); at != std::string_view::npos; at = words.find(word, at + 1)) {
    const auto end = at + word.size();
    if ((at == 0 || words[at - 1] == ' ') && (end == words.size() || words[end] == ' ')) return true;
  }
  return false;
}

std::string name_hint(std::string_view typed, const Strings& known, std::string_view plural) {
  if (known.empty()) return fmt::format("there are no {}", plural);
  if (const auto nearest = nearest_name(typed, known)) return fmt::format("did you mean '{}'?", *nearest);
  constexpr std::ptrdiff_t most_listed = 25;
  const Strings listed(known.begin(), known.begin() + std::min(most_listed, std::ssize(known)));
  const auto rest = known.size() - listed.size();
  return fmt::format("the {} are: {}{}", plural, join(listed, ", "),
                     rest > 0 ? fmt::format(" and {} more", rest) : "");
}

Result<const Op*> Catalog::find(std::string_view op_name) const {
  if (const auto found = std::ranges::find(ops, op_name, &Op::name); found != ops.end()) return &*found;
  Strings known;
  known.reserve(ops.size());
  for (const auto& op : ops) known.push_back(op.name);
  return fail(
      Outcome::invalid, "unknown op " + in_quotes(op_name),
      known.empty() ? "there are no ops: declare one in opkit.toml" : name_hint(op_name, known, "ops"));
}

}  // namespace opkit
