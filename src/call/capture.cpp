#include "call/capture.hpp"

#include "base/json.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace opkit {
namespace {

constexpr std::size_t max_data_size = 16 * mib;

Result<Json> parse_lines(std::string_view text) {
  Json values = Json::array();
  for (std::size_t number = 1; !text.empty(); ++number) {
    const auto line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (trim(line).empty()) continue;
    auto value = parse_json(line);
    if (!value)
      return fail(Outcome::bad_output, fmt::format("{}, on line {}", value.error().message, number));
    values.push_back(std::move(*value));
  }
  return {std::move(values)};
}

}  // namespace

Capture::Capture(const Op& op, const Secrets& secrets, const CallOptions& options)
    : op_(op),
      options_(options),
      channels_{{{Masker(secrets), Excerpt(op.max_output)}, {Masker(secrets), Excerpt(op.max_output)}}} {}

bool Capture::add(Stream stream, std::string_view bytes) {
  Channel& channel = channels_.at(static_cast<std::size_t>(stream));
  channel.bytes += bytes.size();
  return keep(stream, channel.masker.add(bytes));
}

bool Capture::keep(Stream stream, std::string_view masked) {
  if (masked.empty()) return true;
  channels_.at(static_cast<std::size_t>(stream)).excerpt.add(masked);
  if (stream == Stream::out && op_.output != OutputFormat::text && data_text_.size() <= max_data_size)
    data_text_ += masked;
  return !options_.on_output || options_.on_output(stream, masked);
}

void Capture::finish(CallResult& result) {
  keep(Stream::out, channels_[0].masker.finish());
  keep(Stream::err, channels_[1].masker.finish());
  result.stdout_bytes = channels_[0].bytes;
  result.stderr_bytes = channels_[1].bytes;
  if (op_.output != OutputFormat::text) parse_data(result);
  if (!options_.on_output) fill_text(result);
}

void Capture::parse_data(CallResult& result) {
  if (!result.ok() || (result.outcome == Outcome::empty && trim(data_text_).empty())) return;
  if (data_text_.size() > max_data_size) {
    result.notes.push_back("the output was not parsed, as it is larger than " + format_size(max_data_size));
    return;
  }
  auto data = op_.output == OutputFormat::json ? parse_json(data_text_) : parse_lines(data_text_);
  if (!data) {
    result.outcome = Outcome::bad_output;
    result.message = "the output is " + data.error().message;
    return;
  }
  channels_[0].masker.mask_strings(*data);
  if (dump_json(*data).size() <= op_.max_output / 2) result.data = std::move(*data);
}

void Capture::fill_text(CallResult& result) const {
  const std::size_t budget = op_.max_output - (result.data ? dump_json(*result.data).size() : 0);
  const std::size_t out = result.data ? 0 : channels_[0].excerpt.whole_size();
  const std::size_t err = channels_[1].excerpt.whole_size();
  const std::size_t for_err = std::min(err, std::max(budget / 2, budget - std::min(budget, out)));
  if (!result.data) result.stdout_text = channels_[0].excerpt.shorten(budget - for_err);
  result.stderr_text = channels_[1].excerpt.shorten(for_err);
  result.truncated = out + err > budget;
}

std::string Capture::sample() const {
  return channels_[1].excerpt.shorten(8 * kib) + '\n' + channels_[0].excerpt.shorten(8 * kib);
}

}  // namespace opkit
