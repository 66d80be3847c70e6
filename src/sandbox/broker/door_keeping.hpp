#pragma once

#include <optional>

#include "sandbox/broker/request.hpp"
#include "sandbox/broker/setting.hpp"

namespace opkit::broker {

/// Nothing unless the request opens `door_path`.
std::optional<Answer> answer_door(const Setting& setting, const Request& request);

}  // namespace opkit::broker
