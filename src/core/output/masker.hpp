#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "opkit/json.hpp"

namespace opkit {

/// Values by name.
using Secrets = std::map<std::string, std::string>;

/// Replaces secrets in one stream with `[masked NAME]`, wherever its writes were cut. It also knows each
/// secret's JSON, URL and base64 spelling, and the single lines of one that has several.
class Masker {
 public:
  explicit Masker(const Secrets& secrets);

  /// What may be shown so far; it holds back only what could be the start of a secret.
  /// The view lasts until the next call.
  std::string_view add(std::string_view bytes);
  /// A program that was `cut_short` may have flushed only the start of a secret, which is then masked too.
  std::string_view finish(bool cut_short = false);

  [[nodiscard]] bool ends_in_a_secrets_start(std::string_view text) const {
    return undecided_from(text) < text.size();
  }

  /// For whole texts, apart from the stream.
  [[nodiscard]] std::string mask(std::string_view text) const;
  void mask_strings(Json& value) const;

 private:
  struct Spelling {
    std::string text;
    std::string marker;
    bool may_wrap;  ///< Encoders of base64 break lines between its groups.

    /// How much of `rest` it takes up: 0 if it is not there, and more than all if only its start is.
    [[nodiscard]] std::size_t length_at(std::string_view rest) const;
  };

  [[nodiscard]] std::size_t undecided_from(std::string_view text) const;
  /// Appends text[0, end) to `shown`, of which the first `covered` bytes already have their marker.
  /// Returns how many bytes from `end` on are covered too.
  std::size_t replace(std::string_view text, std::size_t end, std::size_t covered, std::string& shown) const;
  std::string_view release(std::size_t end);

  std::vector<Spelling> spellings_;
  std::string held_;
  std::size_t covered_ = 0;
  std::string shown_;
};

}  // namespace opkit
