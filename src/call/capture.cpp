#include "call/capture.hpp"

#include "call/fitting.hpp"
#include "core/base/json.hpp"
#include "core/base/text.hpp"
#include "core/op/output_schema.hpp"
#include "core/output/clean.hpp"
#include "core/output/image.hpp"
#include "core/output/shorten.hpp"
#include "core/store/open_page.hpp"

namespace opkit {
namespace {

// The one line that a result shows in place of binary output.
Lines binary_description(std::uint64_t bytes, std::string_view start) {
  constexpr std::size_t shown_bytes = 8;
  std::string text = fmt::format("[binary output, not shown: {}, starting", counted(bytes, "byte"));
  for (const char c : start.substr(0, shown_bytes))
    text += fmt::format(" {:02x}", static_cast<unsigned char>(c));
  return {.lines = {{text + ']', 1}}};
}

// A command that failed may have said why after its binary output.
void add_trailing_text(Lines& description, const Passage& last, const Masker& masker) {
  const auto text = text_at_end(last.bytes);
  if (text.empty()) return;
  const auto number = last.first_line + count_newlines(last.bytes) - count_newlines(text);
  const Lines words = read_lines({{0, std::max<std::uint64_t>(number, 2), std::string(text)}}, masker);
  description.lines.insert(description.lines.end(), words.lines.begin(), words.lines.end());
  description.complete = number <= 2;
}

Masker masker_of(Secrets secrets, const CallSettings& options) {
  secrets.insert(options.masked.begin(), options.masked.end());
  return Masker(secrets);
}

}  // namespace

Capture::Capture(const Context& context, const Op& op, const Secrets& secrets, const CallSettings& options,
                 const std::string& id)
    : op_(op),
      options_(options),
      id_(id),
      channels_(channels_for(masker_of(secrets, options), op.max_output)),
      has_secrets_(!secrets.empty() || !options.masked.empty()),
      saver_(context, id) {
  if (op.output == OutputFormat::image && !op.handler) {
    image_.emplace();
  } else if (op.output != OutputFormat::text && !op.handler) {
    data_.emplace(op.output, op.max_output, op.output_schema);
  }
  if (options.save_output || op.check || (context.keeps_records && page_is_open(context))) saver_.keep();
}

std::array<Capture::Channel, 2> Capture::channels_for(const Masker& masker, std::size_t budget) {
  return {{{masker, Excerpt(budget), Outliner(budget)}, {masker, Excerpt(budget), Outliner(budget)}}};
}

std::string Capture::keep_saved() {
  saver_.keep();
  return saver_.problem();
}

bool Capture::add(Stream stream, std::string_view bytes) {
  channel(stream).bytes += bytes.size();
  return keep(stream, channel(stream).masker.add(bytes));
}

bool Capture::keep(Stream stream, std::string_view masked) {
  if (masked.empty()) return true;
  channel(stream).excerpt.add(masked);
  if (stream == Stream::out && data_) data_->add(masked);
  if (stream == Stream::out && image_) *image_ += masked.substr(0, max_image_size + 1 - image_->size());
  Channel& source = channel(stream);
  return pass_on(stream, has_secrets_ ? source.styled.add(masked, source.masker) : masked);
}

bool Capture::pass_on(Stream stream, std::string_view bytes) {
  if (bytes.empty()) return true;
  if (is_bounded()) channel(stream).outliner.add(bytes);
  saver_.add(stream, bytes);
  return !options_.on_output || options_.on_output(stream, bytes);
}

void Capture::finish(CallResult& result, bool stdout_is_data) {
  for (const auto stream : {Stream::out, Stream::err}) {
    Channel& source = channel(stream);
    keep(stream, source.masker.finish(!result.ok()));
    pass_on(stream, source.styled.finish(source.masker));
  }
  result.stdout_bytes = channel(Stream::out).bytes;
  result.stderr_bytes = channel(Stream::err).bytes;
  stdout_is_data_ = data_ ? parse_data(result) : stdout_is_data;
  if (image_) stdout_is_data_ = take_image(result);
  if (is_bounded()) fill_within(op_.max_output, result);
}

bool Capture::take_image(CallResult& result) {
  if (!image_ || !result.ok() || (result.outcome == Outcome::empty && image_->empty())) return false;
  if (!is_bounded() && !image_type(*image_).empty()) return false;  // The reader has had it, at any size.
  attach_image(result, std::move(*image_));
  return result.image.has_value();
}

void Capture::add_later(Stream stream, std::string_view bytes) {
  saver_.keep();
  saver_.add(stream, channel(stream).masker.add(bytes));
}

bool Capture::parse_data(CallResult& result) {
  if (result.outcome == Outcome::ok && op_.output == OutputFormat::json && data_->blank())
    result.outcome = Outcome::empty;
  if (result.outcome == Outcome::empty && data_->blank()) return false;
  auto data = data_->finish();
  if (!data) {
    if (result.ok()) {
      result.outcome = Outcome::bad_output;
      result.message = data.error().message;
    }
    return false;
  }
  if (!*data) {
    result.notes.push_back(fmt::format("the output was not {}, as it holds {}",
                                       op_.output_schema.is_null() ? "parsed" : "checked",
                                       data_->obstacle()));
  }
  if (!*data || (!result.ok() && data_->blank())) return false;
  // Cutting JSON drops a long string whole, and the last records, where a failed run has its cause.
  const bool better_as_text = (*data)->is_string() || (op_.output == OutputFormat::jsonl && !result.ok());
  if (better_as_text && is_bounded() && dump_json(**data).size() > op_.max_output) return false;
  channel(Stream::out).masker.mask_strings(**data);
  result.data = std::move(*data);
  return true;
}

const Lines& Capture::lines_of(Stream stream, CallResult* result) {
  Channel& source = channel(stream);
  if (source.lines) return *source.lines;
  const auto passages = source.excerpt.finish();
  if (!looks_binary(passages[0].bytes)) {
    source.lines = read_lines(passages, source.masker);
    source.lines->outline = source.outliner.finish();
    return *source.lines;
  }
  source.shortened = true;
  source.binary = true;
  source.lines = binary_description(source.bytes, passages[0].bytes);
  if (result != nullptr) result->details["binary"].push_back(name_of(stream));
  if (result == nullptr || !result->ok()) add_trailing_text(*source.lines, passages.back(), source.masker);
  return *source.lines;
}

std::size_t Capture::fit_data(CallResult& result, std::size_t budget) {
  const DataCut cut = cut_data(*result.data, budget);
  values_omitted_ += cut.omitted;
  if (const auto dropped = data_ ? data_->values_dropped() : 0; cut.omitted + dropped > 0) {
    channel(Stream::out).shortened = true;
    result.details["data_omitted"] = values_omitted_ + dropped;
    std::erase(result.notes, note_on_data_);
    note_on_data_ =
        fmt::format("data is not whole: {} left out, most at {}",
                    counted(values_omitted_ + dropped, "element"), in_quotes(dropped > 0 ? "." : cut.place));
    result.notes.push_back(note_on_data_);
  }
  return dump_json(*result.data).size();
}

// Each stream may use half of the budget, and whatever the other does not need.
void Capture::fill_within(std::size_t budget, CallResult& result) {
  const auto needed = [&](Stream stream) {
    return std::min(whole_size(lines_of(stream, &result)).value_or(budget), budget);
  };
  const std::size_t out_needs = stdout_is_data_ ? 0 : needed(Stream::out);
  const std::size_t data_needs = result.data ? dump_json(*result.data).size() : 0;
  const auto fill = [&](Stream stream, std::size_t room) {
    const Lines& lines = lines_of(stream);
    const std::size_t whole = whole_size(lines).value_or(room + 1);
    // A run that overflows on one stream may have its steps on the other.
    const bool overflows = out_needs + data_needs + needed(Stream::err) > budget;
    auto summary =
        result.ok() && overflows && whole <= room ? shorten_passing_run(lines, room) : std::nullopt;
    if (summary && summary->size() * 2 > whole) summary.reset();
    channel(stream).shortened |= whole > room || summary.has_value();
    return summary ? std::move(*summary) : shorten(lines, result.ok() ? Focus::start : Focus::cause, room);
  };
  const std::size_t err_room = std::max(budget / 2, budget - std::min(budget, out_needs + data_needs));
  if (needed(Stream::err) > 0) result.stderr_text = fill(Stream::err, err_room);
  std::size_t room = budget - result.stderr_text.size();
  if (result.data) room -= fit_data(result, room - std::min(out_needs, room / 2));
  if (!stdout_is_data_) result.stdout_text = fill(Stream::out, room);
  result.truncated = channel(Stream::out).shortened || channel(Stream::err).shortened;
}

std::string Capture::sample() {
  constexpr std::size_t each = 8 * kib;
  return shorten(lines_of(Stream::err), Focus::cause, each) + '\n' +
         shorten(lines_of(Stream::out), Focus::cause, each);
}

void Capture::keep_if_failed(const CallResult& result) {
  const bool has_failed = !result.ok() || result.details.contains("pipe_failures");
  if (has_failed && result.stdout_bytes + result.stderr_bytes > 0) saver_.keep();
}

void Capture::offer_the_rest(CallResult& result) {
  if (image_ && result.image) {
    saver_.keep();
    if (saver_.problem().empty()) add_hint(result, {id_, Stream::out, SavedRest::Form::image}, wording());
  }
  if (is_bounded() && !for_job_)
    fit_to_host(options_, result, op_.max_output, [&](std::size_t budget) { fill_within(budget, result); });
  // Shortening and masking come after the check, and callers rely on `data` having the declared shape.
  if (result.data && (result.truncated || has_secrets_) && find_violation(data_schema(op_), *result.data)) {
    result.details["partial_data"] = std::move(*result.data);
    result.data.reset();
  }
  const auto redrawn = [&](Stream stream) { return channel(stream).lines && channel(stream).lines->redrawn; };
  if (!is_bounded() || (!result.truncated && !redrawn(Stream::out) && !redrawn(Stream::err))) return;
  saver_.keep();
  if (!saver_.problem().empty()) {
    result.notes.push_back(fmt::format("{} was not saved: {}",
                                       saver_.saved_any() ? "the rest of the output" : "the whole output",
                                       saver_.problem()));
    if (!saver_.saved_any()) return;
  }
  if (saver_.lost_middle())
    result.notes.push_back("only the start and the end of the output were saved, " +
                           format_size(max_saved_per_run) + " at most");
  // Unlike a progress bar, a file whose lines end in CR alone has no final newline.
  if (!result.truncated && redrawn(Stream::out) && !channel(Stream::out).lines->final_newline)
    result.notes.push_back(
        fmt::format("text before a carriage return is left out; `opkit output {}` has it", id_));
  if (!result.truncated) return;
  SavedRest rest{.id = id_, .stream = channel(Stream::out).shortened ? Stream::out : Stream::err};
  if (result.details.contains("data_omitted")) rest.form = SavedRest::Form::json;
  if (channel(rest.stream).binary) rest.form = SavedRest::Form::binary;
  add_hint(result, rest, wording());
}

}  // namespace opkit
