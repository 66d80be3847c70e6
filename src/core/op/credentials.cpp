#include "core/op/credentials.hpp"

#include <algorithm>
#include <array>

#include "core/base/scanning.hpp"
#include "core/base/text.hpp"

namespace opkit {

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
