#include <mutex>
#include <thread>

#include "call/toolbox.hpp"
#include "core/base/json.hpp"
#include "core/base/scanning.hpp"
#include "core/base/version.hpp"
#include "core/output/masker.hpp"
#include "surfaces/agent/address.hpp"
#include "surfaces/agent/attempt.hpp"

namespace opkit {
namespace agent {
namespace {

Result<void> check_endpoint(const Endpoint& endpoint) {
  if (endpoint.model.empty()) return fail(Outcome::invalid, "the model has no name");
  if (!endpoint.extra.is_object()) return fail(Outcome::invalid, "the extra fields are not a JSON object");
  for (const auto& field : endpoint.extra.items()) {
    if (is_one_of(field.key(), {"model", "messages", "input", "system", "instructions", "tools", "n",
                                "max_tokens", "max_completion_tokens", "max_output_tokens"})) {
      return fail(Outcome::invalid, "the loop itself sets the field " + field.key(),
                  "leave it out; --model, --system and --max-output-tokens set their own");
    }
  }
  return {};
}

void pause_for(Duration wait, const std::stop_token& stop) {
  const auto until = Clock::now() + wait;
  while (!stop.stop_requested() && Clock::now() < until) std::this_thread::sleep_for(Duration(10));
}

class Remote {
 public:
  Remote(Endpoint endpoint, Wire wire, Address address, Transport transport)
      : wire_(std::move(wire)),
        address_(std::move(address)),
        transport_(std::move(transport)),
        endpoint_(std::move(endpoint)) {
    if (wire_.name == "openai" && address_.host == wire_.vendor_host) endpoint_.extra["max_tokens"] = nullptr;
  }

  [[nodiscard]] Secrets secrets() const {
    return address_.key.empty() ? Secrets{} : Secrets{{address_.key_name, address_.key}};
  }

  Result<ModelTurn> next(const TurnRequest& request) {
    int retries = 0;
    while (true) {
      const Endpoint endpoint = current_endpoint();
      auto turn =
          attempt_turn(transport_, http_request(endpoint, request), *wire_.reader(request.max_output_tokens));
      if (turn) return std::move(*turn);
      Error error = presentable(turn.error().error);
      if (request.stop.stop_requested()) return fail(error);
      std::optional<Duration> wait = Duration(0);
      if (const Amendment* amendment = amend(endpoint, turn.error())) {
        error.message += fmt::format(" ({})", amendment->note);
      } else {
        wait = retry_delay(turn.error(), retries++);
      }
      if (!wait) return fail(error);
      if (request.on_retry) request.on_retry(error, *wait);
      pause_for(*wait, request.stop);
      if (request.stop.stop_requested()) return fail(error);
    }
  }

 private:
  Endpoint current_endpoint() {
    const std::scoped_lock lock(mutex_);
    return endpoint_;
  }

  [[nodiscard]] HttpRequest http_request(const Endpoint& endpoint, const TurnRequest& request) const {
    Json body = wire_.body(endpoint, request);
    body.merge_patch(endpoint.extra);
    Strings headers = wire_.headers(address_.key);
    headers.emplace_back("Content-Type: application/json");
    headers.push_back(fmt::format("User-Agent: opkit/{}", version));
    return {address_.url, std::move(headers), dump_json(body), address_.loopback, request.stop};
  }

  // Each field is amended once, so this cannot go on for ever.
  const Amendment* amend(const Endpoint& sent, const Failure& failure) {
    if (failure.head.status != 400 && failure.head.status != 422) return nullptr;
    for (const auto& amendment : wire_.amendments) {
      const std::string field(amendment.field);
      if (sent.extra.contains(field) || !contains(failure.error.message, amendment.sign)) continue;
      const std::scoped_lock lock(mutex_);
      endpoint_.extra[field] = amendment.value.empty() ? Json() : Json(amendment.value);
      return &amendment;
    }
    return nullptr;
  }

  // Servers quote the key that they refuse. It is masked before the cut, which could leave a part of it.
  [[nodiscard]] Error presentable(Error error) const {
    constexpr std::size_t longest = 600;
    error.message = to_utf8(utf8_head(Masker(secrets()).mask(error.message), longest));
    return error;
  }

  Wire wire_;
  Address address_;
  Transport transport_;
  std::mutex mutex_;
  Endpoint endpoint_;
};

}  // namespace
}  // namespace agent

Result<Model> remote_model(const Endpoint& endpoint, const Toolbox& toolbox, Transport transport) {
  auto wire = agent::check_endpoint(endpoint).and_then([&] { return agent::find_wire(endpoint.api); });
  if (!wire) return fail(wire.error());
  auto address = agent::find_address(endpoint, *wire, context_of(toolbox));
  if (!address) return fail(address.error());
  const auto remote =
      std::make_shared<agent::Remote>(endpoint, std::move(*wire), std::move(*address), std::move(transport));
  return Model{.name = endpoint.model,
               .api = endpoint.api,
               .scripted = false,
               .secrets = remote->secrets(),
               .next = [remote](const TurnRequest& request) { return remote->next(request); }};
}

}  // namespace opkit
