#pragma once

#include <optional>
#include <string>

#include "base/text.hpp"
#include "store/repository.hpp"
#include "store/site.hpp"

namespace opkit {

inline constexpr int scan_depth = 3;

/// A process that scans repeatedly watches the folders instead of looking at each every time.
enum class Scanning : std::uint8_t { once, repeatedly };

/// What a command must not open in `root` and down three levels: `.env` files that git does not track,
/// and sockets. Where git cannot say, a file counts as untracked.
Strings find_hidden_files(const Site& site, const std::string& root,
                          const std::optional<Repository>& repository, Scanning scanning);

}  // namespace opkit
