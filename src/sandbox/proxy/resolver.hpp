#pragma once

#include <stop_token>
#include <string>

#include "core/base/text.hpp"

namespace opkit {

/// A host's addresses as text, best first; none where it has none.
Strings resolve_host(const std::string& host, const std::stop_token& stop);

}  // namespace opkit
