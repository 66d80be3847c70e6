#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "core/store/context.hpp"
#include "opkit/call.hpp"

// Pages and searches of a run's saved output.
namespace opkit {

/// Counted from 1, with both ends in.
struct Range {
  std::uint64_t first = 1;
  std::uint64_t last = ~std::uint64_t{0};
};

/// `A:B`, `A:`, `:B` or `A`. Errors are `invalid`.
Result<Range> parse_range(std::string_view text);

/// A size that `max_output` may have.
Result<std::uint64_t> parse_output_budget(std::string_view text);

enum class Window : std::uint8_t { start, end };

struct OutputQuery {
  std::string id;
  Stream stream = Stream::out;
  std::optional<Range> lines;
  std::optional<Range> bytes;  ///< For a line that is too long for a page.
  /// For a viewer: the cleaned lines at one end of `bytes` or `lines`, with their place in the stream as
  /// `data`.
  std::optional<Window> window;
  std::optional<std::string> grep;
  std::optional<std::string> jq;
  std::size_t max_output = default_max_output;
  /// Gets the whole selection, as the program wrote it. Unset, the result holds one cleaned page, and
  /// `data.next` says where the next starts.
  std::function<bool(std::string_view)> sink;
  std::stop_token stop;
};

/// `empty` where nothing is selected.
Result<CallResult> recall_output(const Context& context, const OutputQuery& query);

}  // namespace opkit
