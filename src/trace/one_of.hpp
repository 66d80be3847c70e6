#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>

namespace opkit::trace {

/// Like `is_among`, but with no list to split: it runs many times for each call.
inline bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

}  // namespace opkit::trace
