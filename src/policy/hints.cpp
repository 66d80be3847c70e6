#include "policy/hints.hpp"

#include "base/json.hpp"
#include "base/text.hpp"

namespace opkit {

std::string grant_advice(const Op& op, bool ad_hoc, std::string_view key, const std::string& value) {
  if (ad_hoc) return fmt::format("allow it with --{} {}", key, shell_words({value}));
  return fmt::format("allow it with `{} = [{}]` in [op.{}]", key, dump_json(value), op.name);
}

std::string limit_advice(const Op& op, bool ad_hoc, std::string_view name) {
  if (ad_hoc) return fmt::format("raise it with --max-{}", name);
  return fmt::format("raise it with `limits.{}` in [op.{}]", name, op.name);
}

}  // namespace opkit
