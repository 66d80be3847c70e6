#pragma once

#include <optional>
#include <string>

#include "base/text.hpp"
#include "store/repository.hpp"
#include "store/site.hpp"

namespace opkit {

inline constexpr int scan_depth = 3;

/// What a command must not open in `root` and down three levels: `.env` files that git does not track,
/// and sockets. Where git cannot say, a file counts as untracked.
Strings find_hidden_files(const Site& site, const std::string& root,
                          const std::optional<Repository>& repository);

}  // namespace opkit
