#pragma once

#include <string>
#include <vector>

#include "features/install/change.hpp"
#include "features/install/route.hpp"

// Puts a route's settings into the host's file, and takes them out again.
namespace opkit::install {

/// What an installation has left in the route's folder, to be taken back by.
struct Receipt {
  std::string program;
  Strings worktrees;
  std::vector<Setting> settings;
  std::string installed;  ///< The digest of the file as it was written.
  Content earlier;        ///< The file without the settings.
  std::string excluded;   ///< The line that was added to git's `info/exclude`.
};

std::string receipt_file(const Host& host, const Context& context);
/// Nothing where the route is not installed.
Result<std::optional<Receipt>> read_route_receipt(const Host& host, const Context& context);
std::string receipt_text(const Receipt& receipt);

Result<ConfigText> parse_route_file(const Host& host, const Content& content);

Result<std::string> with_settings(const Host& host, const Content& content,
                                  const std::vector<Setting>& settings);
/// The earlier bytes, if nobody has edited the file since. What the user has changed stays.
Result<Content> without_settings(const Host& host, const Content& content, const Receipt& receipt);

}  // namespace opkit::install
