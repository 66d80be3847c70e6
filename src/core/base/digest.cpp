#include "core/base/digest.hpp"

#include <sodium.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <system_error>

namespace opkit {

std::string digest(std::string_view bytes) {
  // Works without sodium_init, whose processor probing is slow in a virtual machine.
  std::array<unsigned char, 20> hash{};
  crypto_generichash(hash.data(), hash.size(), reinterpret_cast<const unsigned char*>(bytes.data()),
                     bytes.size(), nullptr, 0);
  std::array<char, (2 * hash.size()) + 1> hex{};
  return sodium_bin2hex(hex.data(), hex.size(), hash.data(), hash.size());
}

std::string random_id(std::size_t length) {
  constexpr std::string_view alphabet = "0123456789abcdefghjkmnpqrstvwxyz";
  std::string id(length, '\0');
  if (getentropy(id.data(), id.size()) != 0)
    throw std::system_error(errno, std::system_category(), "getentropy");
  for (char& c : id) c = alphabet[static_cast<unsigned char>(c) % alphabet.size()];
  return id;
}

bool is_id(std::string_view text) {
  const auto allowed = [](char c) { return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9'); };
  return !text.empty() && text.size() <= 64 && std::ranges::all_of(text, allowed);
}

}  // namespace opkit
