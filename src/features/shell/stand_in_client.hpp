#pragma once

#include <optional>
#include <string_view>

#include "core/base/text.hpp"

namespace opkit::shell {

/// The names of the two commands that a link sends. Their arguments start with the program. The first prints
/// a remark, and exits with `op_stands_in` or `real_program_runs`. The second calls the op.
inline constexpr std::string_view stand_in_question = "/ask";
inline constexpr std::string_view stand_in_call = "/call";
inline constexpr int op_stands_in = 0;
inline constexpr int real_program_runs = 1;

/// Where this process was started through the link of a program that an op stands for, has the op called or
/// becomes the real program, and gives the exit code. Call it first, so that the program inherits no change.
std::optional<int> run_as_stand_in(char** argv);

}  // namespace opkit::shell
