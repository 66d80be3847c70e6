#pragma once

#include <array>
#include <optional>
#include <string>

#include "core/output/masker.hpp"
#include "opkit/call.hpp"
#include "surfaces/mcp/message.hpp"

namespace opkit::mcp {

/// A call's progress: the seconds that it has run, and the last line that it has printed.
class Progress {
 public:
  Progress(Json token, const Secrets& secrets) : token_(std::move(token)), masker_(secrets) {}

  /// Takes the program's output.
  void add(Stream stream, std::string_view bytes);

  /// The notification, if one is due: at the start, soon after a new line, and now and then in silence.
  std::optional<Json> due();

 private:
  Json token_;
  Masker masker_;
  Clock::time_point start_ = Clock::now();
  std::optional<Clock::time_point> sent_;
  std::array<std::string, 2> unfinished_;
  std::string line_;
  bool line_is_new_ = false;
};

}  // namespace opkit::mcp
