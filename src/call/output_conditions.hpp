#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>

#include "opkit/call.hpp"
#include "opkit/op.hpp"

namespace re2 {
class RE2;
}

namespace opkit {

/// Holds a success to the op's `must_print` and `must_not_print`, a line at a time.
class OutputConditions {
 public:
  /// A wrong pattern is `bad_config`.
  static Result<OutputConditions> of(const Op& op);

  void add(Stream stream, std::string_view bytes);
  /// Makes a success that broke a condition `failed`.
  void judge(const std::string& program, CallResult& result);

 private:
  void end_line(std::string& line);

  std::shared_ptr<const re2::RE2> required_;
  std::shared_ptr<const re2::RE2> forbidden_;
  bool saw_required_ = false;
  bool saw_forbidden_ = false;
  std::array<std::string, 2> open_lines_;
};

}  // namespace opkit
