#pragma once

#include <span>
#include <string>
#include <string_view>

#include "core/base/scanning.hpp"
#include "core/base/text.hpp"
#include "opkit/json.hpp"
#include "opkit/outcome.hpp"

namespace opkit::install {

using KeyPath = std::span<const std::string>;

/// How to read one kind of configuration file and edit its text in place. The edits get only text that
/// `parse` accepts, and `ConfigText` checks what they return.
struct Syntax {
  Result<Json> (*parse)(std::string_view text);
  std::string (*set)(std::string text, KeyPath path, const Json& value);
  std::string (*erase)(std::string text, KeyPath path);
};

/// JSON with comments and trailing commas.
const Syntax& jsonc_syntax();
const Syntax& toml_syntax();
/// Lines of NAME=VALUE.
const Syntax& dotenv_syntax();

/// Sets a value below `root`, making the objects on the way.
void set_at(Json& root, KeyPath path, const Json& value);
/// Removes a value that exists.
void erase_at(Json& root, KeyPath path);

inline std::string_view line_end_of(std::string_view text) { return contains(text, "\r\n") ? "\r\n" : "\n"; }

/// Where the line that holds `at` starts.
inline std::size_t line_start(std::string_view text, std::size_t at) {
  const auto before = text.substr(0, at).rfind('\n');
  return before == std::string_view::npos ? mark_size(text) : before + 1;
}

/// A configuration file's text and what it means. An edit succeeds only if the new text parses to the
/// old meaning with just that change.
class ConfigText {
 public:
  /// `name` is for messages. Errors are `bad_config`.
  static Result<ConfigText> parse(const Syntax& syntax, std::string name, std::string text);

  [[nodiscard]] const std::string& text() const { return text_; }
  /// Null where there is none.
  [[nodiscard]] const Json& at(const Strings& path) const;

  /// An object is merged into the one that is there, so that keys which a user added stay.
  Result<void> merge(const Strings& path, const Json& value);
  Result<void> erase(const Strings& path);

 private:
  ConfigText(const Syntax& syntax, std::string name, std::string text, Json value);
  Result<void> accept(std::string text, const Json& expected, const Strings& path);

  const Syntax* syntax_;
  std::string name_;
  std::string text_;
  Json value_;
};

}  // namespace opkit::install
