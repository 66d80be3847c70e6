#pragma once

#include <array>
#include <string>

#include "opkit/call.hpp"
#include "output/excerpt.hpp"
#include "output/masker.hpp"

namespace opkit {

/// Takes a program's two streams: counts them, masks them, passes them on or keeps what the result needs.
class Capture {
 public:
  Capture(const Op& op, const Secrets& secrets, const CallOptions& options);

  /// False once the reader has gone.
  bool add(Stream stream, std::string_view bytes);

  /// Fills in the output and `data`. Output that breaks its format makes a good outcome `bad_output`.
  void finish(CallResult& result);

  /// A few kilobytes of both streams, in which to look for signs of a denial.
  [[nodiscard]] std::string sample() const;

 private:
  struct Channel {
    Masker masker;
    Excerpt excerpt;
    std::uint64_t bytes = 0;
  };

  bool keep(Stream stream, std::string_view masked);
  void parse_data(CallResult& result);
  void fill_text(CallResult& result) const;

  const Op& op_;
  const CallOptions& options_;
  std::array<Channel, 2> channels_;
  std::string data_text_;
};

}  // namespace opkit
