#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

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
  Json setup = Json::array();    ///< What runs first: objects with `run`, or with `op` and `args`.
  Json expect = Json::object();  ///< As in `Example`.
};

inline constexpr std::string_view manifest_name = "opkit.toml";

/// Whether an op or a test with this `origin` comes from a built-in pack.
inline bool is_from_builtin_pack(std::string_view origin) { return origin.starts_with('<'); }

struct Manifest {
  Catalog catalog;
  std::vector<TestCase> tests;
  Strings files;   ///< Every file that it was read from, so that a change can be noticed.
  Strings stamps;  ///< Of each file, from before it was read.
};

/// Errors are `bad_config`: the message starts with `label` and the line, and the hint gives the fix.
/// Without a `workspace`, it can use only built-in packs.
Result<Manifest> parse_manifest(std::string_view text, std::string_view label,
                                const std::string& workspace = {});

/// Reads the manifest of a workspace. Without one there are no ops, and `files` names where it would be.
Result<Manifest> load_manifest(const std::string& workspace);

/// The JSON Schema (draft 7) of a manifest or a pack, made from the tables of keys that read them.
Json manifest_schema();

/// The manifest's `hide`, as patterns for fnmatch. It is read alone, so a mistake in an op does not matter.
Result<Strings> load_hide_patterns(const std::string& workspace);

}  // namespace opkit
