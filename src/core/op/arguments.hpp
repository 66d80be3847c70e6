#pragma once

#include <functional>
#include <string>

#include "opkit/op.hpp"

namespace opkit {

/// Turns a path argument into the text that the program gets, or refuses it. This keeps I/O out of op/.
using PathResolver = std::function<Result<std::string>(const std::string& path)>;

/// Arguments that have passed `validate`, which is their only maker.
class Arguments {
 public:
  /// An object in declared order, with defaults filled in and absent arguments left out.
  [[nodiscard]] const Json& values() const { return values_; }

 private:
  explicit Arguments(Json values) : values_(std::move(values)) {}
  friend Result<Arguments> validate(const Op& op, const Json& input, const PathResolver& resolve);
  Json values_;
};

/// `input` is an object, or null for no arguments. A number, boolean or list given as a string is decoded
/// once, so a command line can pass every value as the text that was typed.
Result<Arguments> validate(const Op& op, const Json& input, const PathResolver& resolve);

}  // namespace opkit
