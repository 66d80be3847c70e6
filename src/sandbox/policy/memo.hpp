#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/base/text.hpp"
#include "core/store/context.hpp"

// Answers that are slow to get, kept in the state folder for as long as the files that they came from
// stay unchanged. One that cannot be kept is worked out again.
namespace opkit {

struct Memo {
  Strings sources;
  Strings stamps;  ///< Of each source, taken before it was read.
  Strings answers;

  void add_source(std::string path);
};

/// The answers, if no source has changed. Must be quick: every call asks, about every folder.
std::optional<Strings> current_answers(const Context& context, std::string_view name,
                                       std::string_view question);

/// The memo, even if its sources have changed. Nothing if it was saved under another `question`.
std::optional<Memo> load_memo(const Context& context, std::string_view name, std::string_view question);
void save_memo(const Context& context, std::string_view name, std::string_view question, const Memo& memo);

}  // namespace opkit
