#include "features/trace/reading.hpp"

#include <algorithm>
#include <limits>

#include "core/base/text.hpp"

namespace opkit::trace {
namespace {

constexpr std::size_t most_held_calls = 1024;
constexpr std::size_t most_held_bytes = 4 * mib;
constexpr std::size_t longest_tool_name = 128;
constexpr std::size_t kept_of_output = 2 * kib;
constexpr std::uint32_t most_counted = std::numeric_limits<std::uint32_t>::max();

std::size_t weight_of(const Call& call) { return call.arguments.size() + call.command.size(); }

}  // namespace

Run& Reading::run() { return run_ ? *run_ : run_.emplace(); }

void Reading::close_run() {
  while (!held_.empty()) give_up_oldest();
  if (run_ && listener_->on_run) listener_->on_run(*run_);
  run_.reset();
  run_history_ = {};
}

void Reading::count_tokens(Identity message, const Tokens& tokens) {
  const auto narrow = [](std::uint64_t count) {
    return static_cast<std::uint32_t>(std::min<std::uint64_t>(count, most_counted));
  };
  const auto [input, output, cached] =
      history().raise(message, {narrow(tokens.input), narrow(tokens.output), narrow(tokens.cached)});
  const auto beyond = [](std::uint64_t now, std::uint64_t before) { return now - std::min(now, before); };
  run().tokens += {beyond(tokens.input, input), beyond(tokens.output, output), beyond(tokens.cached, cached),
                   tokens.estimated};
}

Tokens Reading::settle_tokens(Identity message) {
  const auto [input, output, cached] = history().raise(message, {most_counted, most_counted, most_counted});
  return {input, output, cached};
}

Call Reading::new_call(std::string_view name, Value arguments, std::string_view command) const {
  return {.line = line,
          .name = std::string(name.empty() ? "(unnamed)" : utf8_head(name, longest_tool_name)),
          .arguments = listener_->wants_arguments ? arguments.json() : "",
          .command = std::string(command),
          .fingerprint = command.empty() ? hash_of(name) ^ arguments.hash() : hash_of(command)};
}

void Reading::hold(std::string_view id, Call call) {
  run();
  while (held_.size() == most_held_calls || held_bytes_ > most_held_bytes) give_up_oldest();
  held_bytes_ += weight_of(call);
  held_.push_back({hash_of(id), std::move(call)});
}

Call* Reading::held(std::string_view id) {
  const auto found = std::ranges::find(held_, hash_of(id), &Held::id);
  return found == held_.end() ? nullptr : &found->call;
}

Call Reading::release(std::string_view id) {
  const auto found = std::ranges::find(held_, hash_of(id), &Held::id);
  return found == held_.end() ? Call{.line = line} : take(found);
}

void Reading::answer(Call& call) {
  run();
  call.answered = true;
  const auto& tell = call.name.empty() ? listener_->on_stray_result : listener_->on_call;
  if (tell) tell(call);
}

Call Reading::take(const std::deque<Held>::iterator& place) {
  Call call = std::move(place->call);
  held_.erase(place);
  held_bytes_ -= weight_of(call);
  return call;
}

void Reading::give_up_oldest() {
  const Call call = take(held_.begin());
  if (listener_->on_call) listener_->on_call(call);
}

Output output_of(Value content) {
  Output output{.text = content.text(), .other_bytes = content.cut_bytes()};
  for (const Value block : content) {
    const Value text = block["text"];
    output.other_bytes += text.cut_bytes();
    if (output.text.empty()) {
      output.text = text.text();
    } else {
      output.last = text.text();
      output.other_bytes += output.last.size();
    }
  }
  return output;
}

void set_output(Call& call, const Output& output) {
  call.text = utf8_head(output.text, kept_of_output);
  call.ending =
      utf8_tail(output.last.empty() ? output.text.substr(call.text.size()) : output.last, kept_of_output);
  call.shown_bytes = output.text.size() + output.other_bytes;
  call.output_bytes = call.shown_bytes;
}

std::optional<std::int64_t> number_after(std::string_view text, std::string_view label) {
  constexpr std::size_t longest_number = 24;
  if (!text.starts_with(label)) return std::nullopt;
  text = text.substr(label.size(), longest_number);
  std::string digits(text.substr(0, text.find_first_not_of("-0123456789,")));
  std::erase(digits, ',');
  return parse_number<std::int64_t>(digits);
}

std::uint64_t hash_of(std::string_view text) { return std::hash<std::string_view>{}(text); }

Identity identity_of(Value id) { return id.text().empty() ? 0 : hash_of(id.text()); }

}  // namespace opkit::trace
