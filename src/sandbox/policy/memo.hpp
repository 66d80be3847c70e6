#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/base/text.hpp"
#include "core/store/site.hpp"

// Answers that are slow to get, kept in the state folder for as long as the files that they came from
// stay unchanged. One that cannot be kept is worked out again.
namespace opkit {

struct Memo {
  Strings sources;
  Strings stamps;  ///< Of each source, taken before it was read.
  Strings answers;

  void add_source(std::string path);
};

/// The answers, if no source has changed. This is on every call's way, with a source for each folder.
std::optional<Strings> current_answers(const Site& site, std::string_view name, std::string_view question);

/// Current or not. `question` must equal the one that it was saved under.
std::optional<Memo> load_memo(const Site& site, std::string_view name, std::string_view question);
void save_memo(const Site& site, std::string_view name, std::string_view question, const Memo& memo);

}  // namespace opkit
