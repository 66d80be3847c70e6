#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/units.hpp"
#include "opkit/op.hpp"

namespace opkit {

inline constexpr std::size_t max_parsed_size = 32 * mib;

/// Parses a program's JSON or JSON Lines as it comes. Of JSON Lines it keeps only as many values as
/// `budget` could hold, and checks the rest.
class DataReader {
 public:
  /// `schema` is that of the value, or of each line.
  DataReader(OutputFormat format, std::size_t budget, Json schema = {})
      : format_(format), budget_(budget), schema_(std::move(schema)) {}

  void add(std::string_view bytes);
  /// Nothing where the output has to stay text, for the reason that `obstacle` gives. Errors are
  /// `bad_output`.
  Result<std::optional<Json>> finish();

  [[nodiscard]] std::string obstacle() const;
  [[nodiscard]] bool blank() const { return blank_; }
  [[nodiscard]] std::uint64_t values_dropped() const { return dropped_; }

 private:
  void end_line();

  OutputFormat format_;
  std::size_t budget_;
  Json schema_;
  std::string pending_;
  bool blank_ = true;
  bool too_large_ = false;
  bool inexact_ = false;
  std::optional<Error> error_;
  Json values_ = Json::array();
  std::size_t values_size_ = 0;
  std::uint64_t lines_ = 0;
  std::uint64_t dropped_ = 0;
};

struct DataCut {
  std::uint64_t omitted = 0;  ///< Elements and members, at every depth.
  std::string place;          ///< Where the most of them were, as jq would name it.
};

/// Makes `value` fit `budget` bytes of JSON by leaving out whole elements, the last first. What stays is
/// unchanged. A string that does not fit becomes null.
DataCut cut_data(Json& value, std::size_t budget);

}  // namespace opkit
