#include "core/op/credentials.hpp"

#include <algorithm>

#include "core/op/names.hpp"

namespace opkit {

bool looks_like_credential(std::string_view name) {
  const std::string lower = lower_case(name);
  const auto words = split(lower, '_');
  if (words.empty() || is_among(words.back(), "file path dir home url sock id name type helper parallelism"))
    return false;
  if (words.size() > 1 && is_among(words.back(), "key pass pwd pat auth")) return true;
  return std::ranges::any_of(split("token secret password passwd passphrase apikey credential", ' '),
                             [&](std::string_view sign) { return contains(lower, sign); });
}

}  // namespace opkit
