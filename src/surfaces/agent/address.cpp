#include "surfaces/agent/address.hpp"

#include <re2/re2.h>

#include <algorithm>

#include "core/store/secrets.hpp"

namespace opkit::agent {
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

}  // namespace opkit::agent
