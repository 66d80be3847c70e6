#pragma once

#include "features/install/syntax.hpp"

namespace opkit::install {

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
