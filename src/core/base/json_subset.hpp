#pragma once

#include <optional>
#include <string>

#include "opkit/json.hpp"

namespace opkit {

/// Says where `whole` first departs from `part`, such as ".rows[0].id is 2, not 1". Its objects may have
/// further keys at any depth. Its arrays must have the same length and order.
std::optional<std::string> find_departure(const Json& whole, const Json& part);

}  // namespace opkit
