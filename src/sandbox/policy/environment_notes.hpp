#pragma once

#include <string_view>
#include <vector>

#include "sandbox/policy/advice.hpp"
#include "sandbox/policy/callers_environment.hpp"

namespace opkit {

struct InheritingCall {
  const Context& context;
  const Launch& launch;
  const Adviser& adviser;
  const std::vector<Withheld>& withheld;
  bool failed = false;
  std::string_view output;  ///< A sample, if it failed.
};

/// A few lines on the variables that may have made a call differ from a plain shell's, each with its flag.
Strings environment_notes(const InheritingCall& call);

/// By name, the withheld variables that the call may have missed, each with its flag. For `opkit allow`.
Json missed_variables(const InheritingCall& call);

/// Whether `name` stands in one of the words as a whole name.
bool mentions_variable(const Strings& argv, std::string_view name);

}  // namespace opkit
