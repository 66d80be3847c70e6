#pragma once

#include <array>
#include <optional>
#include <string>

#include "call/settings.hpp"
#include "core/output/data.hpp"
#include "core/output/lines.hpp"
#include "core/output/outliner.hpp"
#include "core/output/styled_secrets.hpp"
#include "core/store/saved_output.hpp"

namespace opkit {

/// Takes an op's two streams in bounded memory: counts them, masks them, passes them on, saves them, and
/// keeps what the result needs.
class Capture {
 public:
  Capture(const Context& context, const Op& op, const Secrets& secrets, const CallSettings& options,
          const std::string& id);

  /// False once the reader has gone.
  bool add(Stream stream, std::string_view bytes);

  /// The call has become a job: saves all of the output, and leaves the hint for the job's reader to word.
  void keep_for_job() {
    for_job_ = true;
    saver_.keep();
  }

  /// Saves all of the output. Gives the reason where it cannot.
  std::string keep_saved();

  /// Null where the reader is not known yet.
  [[nodiscard]] HintWording wording() const { return for_job_ ? nullptr : options_.wording; }

  /// Fills in the output and `data`, within the op's budget. Output that breaks its declared format makes
  /// a good outcome `bad_output`. With `stdout_is_data`, stdout only spells the `data` already in the result.
  void finish(CallResult& result, bool stdout_is_data = false);

  /// After `finish`: only saves it, for `opkit output`.
  void add_later(Stream stream, std::string_view bytes);

  /// After `finish`: a few kilobytes of both streams, in which to look for signs of a denial.
  [[nodiscard]] std::string sample();

  /// After `finish`: what there is to shorten.
  const Lines& lines(Stream stream) { return lines_of(stream); }

  /// Once the result has all its other parts: fits it to the host, and says how to get what it leaves out.
  void offer_the_rest(CallResult& result);
  /// Once the outcome is known: a person may want to read why.
  void keep_if_failed(const CallResult& result);

 private:
  struct Channel {
    Masker masker;
    Excerpt excerpt;
    Outliner outliner;
    std::uint64_t bytes = 0;
    std::optional<Lines> lines;
    bool shortened = false;
    bool binary = false;
    StyledSecrets styled;
  };

  static std::array<Channel, 2> channels_for(const Masker& masker, std::size_t budget);
  Channel& channel(Stream stream) { return channels_.at(static_cast<std::size_t>(stream)); }
  /// Whether the result holds the output, within its budget.
  [[nodiscard]] bool is_bounded() const { return !options_.on_output || options_.bound_output; }
  bool keep(Stream stream, std::string_view masked);
  bool pass_on(Stream stream, std::string_view bytes);
  const Lines& lines_of(Stream stream, CallResult* result = nullptr);
  bool parse_data(CallResult& result);
  bool take_image(CallResult& result);
  void fill_within(std::size_t budget, CallResult& result);
  std::size_t fit_data(CallResult& result, std::size_t budget);

  const Op& op_;
  const CallSettings& options_;
  const std::string& id_;
  std::array<Channel, 2> channels_;
  bool has_secrets_;
  bool for_job_ = false;
  bool stdout_is_data_ = false;
  std::uint64_t values_omitted_ = 0;
  std::string note_on_data_;
  std::optional<DataReader> data_;
  std::optional<std::string> image_;  ///< As much of it as a model may get.
  OutputSaver saver_;
};

}  // namespace opkit
