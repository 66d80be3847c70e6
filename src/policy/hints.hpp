#pragma once

#include <string>
#include <string_view>

#include "opkit/op.hpp"

namespace opkit {

/// The exact flag or manifest line that adds `value` to the grant `key`, such as `read`.
std::string grant_advice(const Op& op, bool ad_hoc, std::string_view key, const std::string& value);

/// The same for raising the limit `name`.
std::string limit_advice(const Op& op, bool ad_hoc, std::string_view name);

}  // namespace opkit
