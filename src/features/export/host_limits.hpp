#pragma once

#include <string>
#include <vector>

#include "opkit/op.hpp"

namespace opkit {

/// Something that an agent host or a model's API would cut or reject.
struct HostWarning {
  std::string op;  ///< Empty where it is about all of them.
  std::string host;
  std::string message;
};

/// `mcp_tools` is the array that the server lists for `catalog`.
std::vector<HostWarning> host_warnings(const Catalog& catalog, const Json& mcp_tools);

}  // namespace opkit
