#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

#include "opkit/op.hpp"

namespace opkit {

inline constexpr std::size_t min_max_output = 256;
inline constexpr std::size_t max_max_output = std::size_t{16} << 20U;
inline constexpr std::size_t max_op_name = 40;
inline constexpr std::size_t max_argument_name = 64;
inline constexpr std::size_t max_arguments = 256;
inline constexpr std::size_t max_choices = 1000;

std::string_view name_of(Effect effect);
std::string_view name_of(ArgumentType type);
std::string_view name_of(OutputFormat format);
std::string_view name_of(RemoteAccess access);

/// An unconfined program, or a service behind a socket, can change anything whatever effect is declared.
inline bool is_unenforced(const Grants& grants) { return !grants.sandbox || !grants.sockets.empty(); }
inline bool can_write(const Grants& grants) { return grants.effect != Effect::read || is_unenforced(grants); }
inline bool asks_for_variable(const Grants& grants, const std::string& name) {
  return std::ranges::count(grants.secrets, name) + std::ranges::count(grants.pass_env, name) > 0;
}

/// What is wrong with a definition, and under which key.
struct Flaw {
  std::string key;  ///< As the manifest spells it below the op, such as `run` or `args.count.min`.
  std::string message;
  std::string hint;
};

/// The rules that hold for every op, from a manifest or from C++.
std::optional<Flaw> find_flaw(const Op& op);
/// The part of those rules that also holds for an ad hoc command's flags.
std::optional<Flaw> find_flaw(const Grants& grants);
/// Whether `must_print` and `must_not_print` compile.
std::optional<Flaw> find_condition_flaw(const Op& op);

/// The rules that are too slow for every load, for an op that passed `find_flaw`: patterns compile,
/// defaults and choices match them, and the examples' arguments are valid.
std::optional<Flaw> find_deep_flaw(const Op& op);

/// What is likely a mistake in the templates of an op that passed `find_flaw`, each with its fix.
std::vector<std::string> template_warnings(const Op& op);

/// The whole definition under the manifest's keys, less defaults and `origin`. Equal definitions give
/// equal JSON, so trust and evidence are bound to it.
Json definition_json(const Op& op);

}  // namespace opkit
