#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/text.hpp"
#include "opkit/op.hpp"

namespace opkit::eval {

inline constexpr std::string_view default_cases_file = "evals.toml";
inline constexpr std::string_view any_op = "*";
inline constexpr std::size_t max_cases = 10'000;

/// A field that is left out matches any call.
struct CallPattern {
  std::string op{any_op};
  Json args = Json::object();
  std::string mentions;            ///< Anywhere in what the model wrote for the call.
  std::optional<Outcome> outcome;  ///< Of an expected call. Unset: `ok` or `empty`.
};

struct Case {
  std::string name;
  std::string origin;
  std::string task;
  bool needs_skill = true;
  std::vector<CallPattern> calls;
  std::vector<CallPattern> forbidden;
  std::map<std::string, std::string> files;
  Json expect = Json::object();  ///< `answer`, `changes` and `content`, in the form of a contract test's.
  Json source;                   ///< All of the above as it was written.

  [[nodiscard]] bool watches_files() const {
    return expect.contains("changes") || expect.contains("content");
  }
};

using Cases = std::vector<Case>;

/// `label` names the file in errors, which are `bad_config`.
Result<Cases> parse_cases(std::string_view text, std::string_view label);

/// No names means all.
Result<Cases> select_cases(Cases cases, const Strings& names);

/// Refuses a pattern that no call of these ops could match, since its check could never change.
Result<void> check_against(const Cases& cases, const Catalog& catalog);

}  // namespace opkit::eval
