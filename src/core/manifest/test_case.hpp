#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/base/text.hpp"
#include "opkit/op.hpp"

namespace opkit {

/// One run of a `[[test]]`, with its value filled in, or one example of an op.
struct TestCase {
  std::string name;
  std::string group;  ///< The name of the `[[test]]` or the op that it comes from.
  std::string origin;
  Strings run;  ///< Literal. Empty where `op` is set.
  std::string op;
  Json args = Json::object();
  std::map<std::string, std::string> files;
  std::map<std::string, std::string> env;
  std::optional<std::string> input;
  std::optional<Duration> timeout;
  Json expect = Json::object();  ///< As in `Example`.
};

}  // namespace opkit
