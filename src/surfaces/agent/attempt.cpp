#include "surfaces/agent/attempt.hpp"

#include <sodium.h>

#include <algorithm>
#include <ctime>
#include <utility>

#include "core/base/json.hpp"
#include "core/base/scanning.hpp"
#include "core/base/text.hpp"

namespace opkit::agent {
namespace {

constexpr std::size_t max_error_body = 64 * kib;

bool is_success(const HttpHead& head) { return head.status / 100 == 2; }

bool status_may_pass(std::uint64_t status) {
  return status == 408 || status == 409 || status == 429 || status / 100 == 5;
}

std::string header_of(const HttpHead& head, const std::string& name) {
  const auto found = head.headers.find(name);
  return found == head.headers.end() ? "" : found->second;
}

// The error that a body or an event holds, or null. Each server has its own place for it.
const Json& error_in(const Json& message) {
  const Json& first = message.is_array() && !message.empty() ? message.front() : message;
  if (const Json& error = member(first, "error"); !error.is_null()) return error;
  if (text_member(first, "type") == "error" || text_member(first, "object") == "error") return first;
  if (const Json& choices = member(first, "choices"); choices.is_array() && !choices.empty())
    return member(choices.front(), "error");
  return member(member(first, "response"), "error");
}

std::string words_of(const Json& error) {
  return text_member(error, "message").empty() ? arguments_text(error) : text_member(error, "message");
}

Failure status_failure(const HttpHead& head, const std::string& body) {
  const Json parsed = parse_json(body).value_or(Json());
  const std::string words = error_in(parsed).is_null() ? std::string(trim(body)) : words_of(error_in(parsed));
  std::string hint;
  if (head.status / 100 == 3) hint = "redirects are not followed; give the final URL as the base URL";
  if (head.status == 401 || head.status == 403) hint = "check the key; --key-name says which one is sent";
  if (head.status == 404) hint = "check --base-url, --api and --model";
  return {{Outcome::unavailable,
           fmt::format("the server answered {}{}{}", head.status, words.empty() ? "" : ": ", words), hint},
          status_may_pass(head.status)};
}

Failure reported_failure(const Json& error) {
  const auto may_pass = [&](std::string_view key) {
    return is_one_of(
        text_member(error, key),
        {"overloaded_error", "api_error", "timeout_error", "rate_limit_error", "rate_limit_exceeded",
         "server_error", "service_unavailable_error", "server_is_overloaded", "slow_down"});
  };
  return {{Outcome::unavailable, "the server reported an error: " + words_of(error)},
          status_may_pass(count_member(error, "code")) || may_pass("type") || may_pass("code")};
}

Failure unreadable(std::string_view cause) {
  return {{Outcome::bad_output, fmt::format("cannot read the server's response: {}", cause),
           "check --base-url and --api"}};
}

// Parses a response as it arrives, in bounded memory.
class Receiver {
 public:
  explicit Receiver(TurnReader& reader) : reader_(&reader) {}

  bool add(const HttpHead& head, std::string_view bytes) {
    if (!is_success(head)) {
      body_ += bytes;
      return body_.size() < max_error_body;
    }
    size_ += bytes.size();
    // Not every server streams when asked to, or labels its stream as one.
    if (first_ == '\0' && !trim(bytes).empty()) first_ = trim(bytes).front();
    if (const auto most = is_whole() ? max_event_size : max_response_size; size_ > most) {
      failure_ = unreadable("it is over " + format_size(most));
    } else if (is_whole()) {
      body_ += bytes;
    } else if (const auto added = events_.add(bytes); !added) {
      failure_ = Failure{added.error()};
    }
    return !failure_ && !ended_;
  }

  tl::expected<ModelTurn, Failure> finish(const HttpHead& head) {
    if (!is_success(head)) return tl::unexpected(status_failure(head, body_));
    if (!failure_) events_.finish();
    if (!failure_ && is_whole()) read(body_);
    if (failure_) return tl::unexpected(*failure_);
    if (auto turn = reader_->finish(saw_done_)) return std::move(*turn);
    if (is_whole() || first_ == '<') return tl::unexpected(unreadable("it holds no turn of a model"));
    return tl::unexpected(Failure{{Outcome::unavailable, "the stream ended before the turn did"}, true});
  }

 private:
  [[nodiscard]] bool is_whole() const { return first_ == '{' || first_ == '['; }

  bool read(std::string_view data) {
    saw_done_ = ended_ = data == "[DONE]";
    if (ended_) return false;
    const auto message = parse_json(data);
    try {
      if (!message) {
        failure_ = unreadable("it is not JSON");
      } else if (const Json& error = error_in(*message); !error.is_null()) {
        failure_ = reported_failure(error);
      } else if (is_whole()) {
        reader_->add_whole(*message);
      } else {
        ended_ = reader_->add_event(*message);
      }
    } catch (const std::exception& flaw) {
      failure_ = unreadable(flaw.what());
    }
    return !failure_ && !ended_;
  }

  TurnReader* reader_;
  EventSplitter events_{[this](std::string_view data) { return read(data); }};
  std::string body_;
  std::size_t size_ = 0;
  char first_ = '\0';
  bool ended_ = false;
  bool saw_done_ = false;
  std::optional<Failure> failure_;
};

std::optional<double> asked_seconds(const HttpHead& head) {
  if (const auto milliseconds = parse_number<double>(header_of(head, "retry-after-ms")))
    return *milliseconds / 1000;
  const std::string after = header_of(head, "retry-after");
  if (const auto seconds = parse_number<double>(after)) return seconds;
  std::tm date{};
  if (strptime(after.c_str(), "%a, %d %b %Y %H:%M:%S GMT", &date) == nullptr) return std::nullopt;
  return std::max(0.0, std::difftime(timegm(&date), std::time(nullptr)));
}

}  // namespace

Result<void> EventSplitter::add(std::string_view bytes) {
  while (listening_ && !bytes.empty()) {
    if (std::exchange(after_return_, false) && bytes.front() == '\n') bytes.remove_prefix(1);
    const auto end = bytes.find_first_of("\r\n");
    line_ += bytes.substr(0, end);
    if (line_.size() + data_.size() > max_event_size)
      return fail(Outcome::bad_output, "the server sent an event of over " + format_size(max_event_size));
    if (end == std::string_view::npos) break;
    after_return_ = bytes[end] == '\r';
    bytes.remove_prefix(end + 1);
    end_line();
  }
  return {};
}

void EventSplitter::finish() {
  if (listening_ && line_.empty()) end_event();
}

void EventSplitter::end_line() {
  constexpr std::string_view field = "data:";
  std::string_view line = line_;
  line.remove_prefix(mark_size(line));
  if (line.empty()) end_event();
  if (line.starts_with(field)) data_.append(line.substr(field.size())) += '\n';
  line_.clear();
}

void EventSplitter::end_event() {
  if (const auto data = trim(data_); !data.empty()) listening_ = on_data_(data);
  data_.clear();
}

tl::expected<ModelTurn, Failure> attempt_turn(const Transport& transport, const HttpRequest& request,
                                              TurnReader& reader) {
  Receiver receiver(reader);
  const auto head = transport(
      request, [&](const HttpHead& known, std::string_view bytes) { return receiver.add(known, bytes); });
  if (!head) return tl::unexpected(Failure{head.error(), head.error().outcome == Outcome::unavailable});
  auto turn = receiver.finish(*head);
  if (!turn) turn.error().head = *head;
  return turn;
}

std::optional<Duration> retry_delay(const Failure& failure, int earlier) {
  constexpr int most_retries = 2;
  constexpr double longest_asked = 60;
  const std::string advice = header_of(failure.head, "x-should-retry");
  if (earlier >= most_retries || advice == "false" || !(failure.may_pass || advice == "true"))
    return std::nullopt;
  const auto asked = asked_seconds(failure.head);
  if (asked && *asked >= 0 && *asked <= longest_asked)
    return std::chrono::round<Duration>(std::chrono::duration<double>(*asked));
  const std::uint32_t backoff = 500U << earlier;
  return Duration(backoff - randombytes_uniform(backoff / 4));
}

}  // namespace opkit::agent
