#pragma once

#include <optional>
#include <string_view>

#include "core/op/definition.hpp"

// The parts of `find_flaw` that other files define or use.
namespace opkit {

/// The arguments and their fields, each by itself.
std::optional<Flaw> find_arguments_flaw(const Op& op);
/// Whether their patterns compile, and their choices and defaults match.
std::optional<Flaw> find_patterns_flaw(const std::vector<Argument>& arguments);

/// The placeholders of `run` and `stdin`.
std::optional<Flaw> find_templates_flaw(const Op& op);

/// A placeholder where a value would become code: in an interpreter's script, or as a wrapped program.
/// Every placeholder of the op must name an argument.
std::optional<Flaw> find_code_flaw(const Op& op);

/// The op's fixed variables, also against those that its grants pass.
std::optional<Flaw> find_env_flaw(const Op& op);

inline bool has_nul(std::string_view text) { return text.find('\0') != std::string_view::npos; }

}  // namespace opkit
