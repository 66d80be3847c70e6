#pragma once

#include <nlohmann/json.hpp>

namespace opkit {

/// Objects keep their keys in the order written.
using Json = nlohmann::ordered_json;

}  // namespace opkit
