#include "sandbox/journal/git_index.hpp"

#include <algorithm>

#include "core/base/digest.hpp"
#include "core/base/files.hpp"
#include "core/base/units.hpp"

namespace opkit {
namespace {

std::uint32_t big_endian(std::string_view bytes) {
  std::uint32_t number = 0;
  for (const char byte : bytes) number = (number << 8U) | static_cast<unsigned char>(byte);
  return number;
}

// Version 4 says how much of the last path to drop, seven bits at a time.
std::size_t take_offset(std::string_view& rest) {
  std::size_t offset = 0;
  while (!rest.empty()) {
    const auto byte = static_cast<unsigned char>(rest.front());
    rest.remove_prefix(1);
    offset = (offset << 7U) | (byte & 0x7FU);
    if ((byte & 0x80U) == 0) break;
    ++offset;
  }
  return offset;
}

// The layout is in gitformat-index(5). Each path's length is stored too, which shows a wrong `hash_size`.
std::optional<StagedFiles> parse_index(std::string_view rest, std::size_t hash_size) {
  constexpr std::size_t header_size = 12;
  constexpr std::size_t mode_at = 24;
  constexpr std::size_t hash_at = 40;
  constexpr std::uint32_t extended = 0x4000;
  constexpr std::uint32_t length_mask = 0xFFF;
  if (rest.size() < header_size || !rest.starts_with("DIRC")) return std::nullopt;
  const std::uint32_t version = big_endian(rest.substr(4, 4));
  const std::uint32_t count = big_endian(rest.substr(8, 4));
  if (version < 2 || version > 4) return std::nullopt;
  rest.remove_prefix(header_size);
  StagedFiles files;
  std::string facts;
  for (std::string path; files.paths.size() < count; files.paths.push_back(path)) {
    if (rest.size() < hash_at + hash_size + 4) return std::nullopt;
    const std::uint32_t flags = big_endian(rest.substr(hash_at + hash_size, 2));
    const std::size_t path_at = hash_at + hash_size + ((flags & extended) != 0 ? 4 : 2);
    facts.append(rest.substr(mode_at, 4)).append(rest.substr(hash_at, path_at - hash_at));
    rest.remove_prefix(path_at);
    path.resize(version == 4 ? path.size() - std::min(take_offset(rest), path.size()) : 0);
    const std::size_t length = rest.find('\0');
    if (length == std::string_view::npos) return std::nullopt;
    path += rest.substr(0, length);
    if (std::min<std::size_t>(path.size(), length_mask) != (flags & length_mask)) return std::nullopt;
    facts += path;
    rest.remove_prefix(std::min(rest.size(), length + (version == 4 ? 1 : 8 - ((path_at + length) % 8))));
  }
  files.digest = digest(facts);
  return files;
}

}  // namespace

std::optional<StagedFiles> read_git_index(const std::string& path) {
  constexpr std::size_t sha1_size = 20;
  constexpr std::size_t sha256_size = 32;
  const auto bytes = read_file(path, gib);
  if (!bytes) return std::nullopt;
  auto files = parse_index(*bytes, sha1_size);
  return files ? std::move(files) : parse_index(*bytes, sha256_size);
}

std::string staged_digest(const std::string& path) {
  return read_git_index(path).value_or(StagedFiles()).digest;
}

}  // namespace opkit
