#pragma once

#include <stdexcept>
#include <string>

#include "core/base/json.hpp"
#include "core/manifest/manifest.hpp"
#include "core/op/expand.hpp"

namespace opkit::op_testing {

/// A manifest with the one op `x`, whose `body` starts on line 3.
inline std::string manifest_with(const std::string& body) { return "[op.x]\ndescription = 'X'\n" + body; }

inline Op op_with(const std::string& body) {
  auto manifest = parse_manifest(manifest_with(body), "opkit.toml");
  if (!manifest) throw std::runtime_error(manifest.error().message);
  return manifest->catalog.ops.at(0);
}

inline std::string words_of(const Error& error) {
  return fmt::format("{}: {} | {}", traits(error.outcome).name, error.message, error.hint);
}

/// "accepted", or the error in full.
inline std::string verdict_on(const std::string& text) {
  const auto manifest = parse_manifest(text, "opkit.toml");
  return manifest ? "accepted" : words_of(manifest.error());
}

inline Result<std::string> resolve_below_dot(const std::string& path) {
  if (path.starts_with("..")) return fail(Outcome::denied, "it is outside the workspace");
  return "./" + path;
}

inline Result<Strings> argv_for(const Op& op, const Json& input) {
  return validate(op, input, resolve_below_dot).and_then([&](const Arguments& arguments) {
    return expand_argv(op, arguments);
  });
}

/// The command line that a JSON input gives, or the error in full.
inline std::string line_for(const Op& op, std::string_view input) {
  const auto argv = argv_for(op, parse_json(input).value());
  return argv ? shell_words(*argv) : words_of(argv.error());
}

}  // namespace opkit::op_testing
