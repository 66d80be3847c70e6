#include "sandbox/policy/out_of_sight.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "core/base/text.hpp"
#include "sandbox/process/script_line.hpp"

namespace opkit {
namespace {

std::string text_of_link(const std::string& path) {
  std::array<char, PATH_MAX> text{};
  const auto length = readlink(path.c_str(), text.data(), text.size());
  return {text.data(), static_cast<std::size_t>(std::max<ssize_t>(length, 0))};
}

bool is_named_by_links(const Policy& policy, const std::string& path) {
  return policy.links.contains(path) ||
         std::ranges::any_of(policy.links, [&](const auto& link) { return is_within(path, link.first); });
}

}  // namespace

std::optional<std::string> out_of_sight(const Policy& policy, const std::string& path, Links links) {
  constexpr int most_links = 40;
  if (!(links == Links::follow ? status_of(path) : link_status_of(path))) return std::nullopt;
  std::string here = "/";
  std::string rest = path;
  for (int followed = 0; followed < most_links;) {
    rest.erase(0, rest.find_first_not_of('/'));
    if (rest.empty()) break;
    const std::string name = rest.substr(0, rest.find('/'));
    rest.erase(0, name.size());
    std::string next = normal_path(join_path(here, name));
    if (is_within(next, "/proc")) return std::nullopt;  // The command has one of its own.
    const std::string target = text_of_link(next);
    if (target.empty()) {
      here = std::move(next);
      continue;
    }
    std::string whole = normal_path(next + rest);
    if (policy.access_to(next) == Access::hidden && !is_named_by_links(policy, whole) &&
        !is_within(next, "/dev") && !contains(rest, "/.."))
      return whole;
    if (rest.empty() && links == Links::keep) return std::nullopt;
    if (target.starts_with('/')) here = "/";
    rest.insert(0, target);
    ++followed;
  }
  if (here == "/" || policy.access_to(here) != Access::hidden || policy.stand_ins.contains(here))
    return std::nullopt;
  return here;
}

std::string in_users_home(const Policy& policy, const std::string& commands_home, const std::string& path) {
  const bool is_there = !policy.home.empty() && !commands_home.empty() && is_within(path, commands_home);
  return is_there ? policy.home + path.substr(commands_home.size()) : path;
}

std::optional<std::string> interpreter_of(const Policy& policy, const std::string& script) {
  const auto real = real_path(script);
  const auto status = real ? link_status_of(*real) : std::nullopt;
  if (!status || !S_ISREG(status->st_mode) || policy.access_to(*real) == Access::hidden) return std::nullopt;
  const Strings line = script_line(Fd::open(*real, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
  return !line.empty() && line[0].starts_with('/') ? std::optional(line[0]) : std::nullopt;
}

}  // namespace opkit
