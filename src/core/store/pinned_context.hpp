#pragma once

#include "core/store/context.hpp"

namespace opkit {

/// As `locate_context`, where the workspace is settled already. No manifest on the way selects another.
Result<Context> pinned_context(const std::string& folder, std::string workspace);

}  // namespace opkit
