#include "surfaces/agent/remote.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <mutex>
#include <thread>

#include "call/toolbox.hpp"
#include "core/base/json.hpp"
#include "core/base/scanning.hpp"
#include "core/base/version.hpp"
#include "core/output/masker.hpp"
#include "core/store/secrets.hpp"
#include "surfaces/agent/attempt.hpp"

namespace opkit {
namespace agent {
namespace {

// Strict, so that no HTTP client can read another host out of the same text.
Result<Address> read_base_url(const std::string& base_url, const Wire& wire) {
  const RE2 form(R"(((?i:https?)://([\w.-]+|\[[[:xdigit:]:.]+\])(?::\d{1,5})?))"
                 R"((/[^\x00-\x20\x7f?#\\]*)?(\?[^\x00-\x20\x7f#]*)?)");
  std::string origin;
  std::string host;
  std::string path;
  std::string query;
  if (!RE2::FullMatch(base_url, form, &origin, &host, &path, &query)) {
    // Not quoted, since it may hold a password.
    return fail(Outcome::invalid, "the base URL is not of the form http[s]://HOST[:PORT][/PATH]",
                "write it like http://localhost:8080/v1, with no user or password");
  }
  while (path.ends_with('/')) path.pop_back();
  if (!path.ends_with(wire.path)) {
    // OpenAI's clients take a base URL with the version, and Anthropic's one without.
    if (path.empty() || (wire.name == "anthropic" && !path.ends_with("/v1"))) path += "/v1";
    path += wire.path;
  }
  host = lower_case(host);
  const bool loopback =
      RE2::FullMatch(host, R"(localhost|\[::1\]|127(\.(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)){3})");
  return Address{.url = lower_case(origin) + path + query, .host = host, .loopback = loopback};
}

Result<std::string> read_key(const Context& context, const std::string& name) {
  // What was typed as the name may be the key itself, so it is not quoted.
  if (!RE2::FullMatch(name, "[A-Z_][A-Z0-9_]*")) {
    return fail(Outcome::invalid, "the key's name is not the upper-case name of a variable",
                "export the key or store it with `opkit secret set NAME`, and give that name");
  }
  const auto found = find_secrets(context, {name});
  if (!found) return fail(found.error());
  std::string key(trim(found->at(name)));
  if (std::ranges::all_of(key, [](char letter) { return letter > ' ' && letter <= '~'; })) return key;
  return fail(Outcome::bad_config, name + " holds a space or a character that a header cannot carry",
              "set it to the key alone");
}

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
    const auto status = failure.head.status;  // 200 where the refusal came inside a stream.
    if (status != 400 && status != 422 && (status != 200 || failure.may_pass)) return nullptr;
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

Result<Address> find_address(const Endpoint& endpoint, const Wire& wire, const Context& context) {
  auto address = read_base_url(endpoint.base_url, wire);
  if (!address) return address;
  const bool is_named = !endpoint.key_name.empty();
  const bool is_needed = is_named || address->host == wire.vendor_host;
  if (!is_needed && !address->loopback) return address;

  address->key_name = is_named ? endpoint.key_name : std::string(wire.vendor_key);
  auto key = read_key(context, address->key_name);
  if (!key && !is_needed && key.error().outcome == Outcome::unavailable) return address;
  if (!key) return fail(key.error());
  if (!address->loopback && !address->url.starts_with("https:")) {
    return fail(Outcome::denied,
                fmt::format("{} would travel to {} unencrypted", address->key_name, address->host),
                "use https, or a tunnel that ends on localhost");
  }
  address->key = std::move(*key);
  return address;
}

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
