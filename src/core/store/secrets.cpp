#include "core/store/secrets.hpp"

#include <unistd.h>

#include <algorithm>

#include "core/base/files.hpp"
#include "core/base/units.hpp"
#include "core/op/definition.hpp"

namespace opkit {
namespace {

constexpr std::string_view secret_header = "opkit-secret 1\n";

Result<std::string> secret_path(const Context& context, const std::string& name) {
  return check_secret_name(name).and_then([&] { return require_state(context); }).map([&] {
    return context.workspace_state + "/secrets/" + name;
  });
}

Result<std::string> read_secret(const Context& context, const std::string& name) {
  const auto content = secret_path(context, name).and_then([](const std::string& path) {
    return read_file(path, secret_header.size() + max_secret_size);
  });
  if (content && content->starts_with(secret_header)) return content->substr(secret_header.size());
  const std::string hint =
      fmt::format("the user can export {0}, or store it with `opkit secret set {0}`", name);
  if (content)
    return fail(Outcome::unavailable, "the secret " + name + " is stored in an unknown format", hint);
  const bool missing = content.error().outcome != Outcome::unavailable;
  return fail(Outcome::unavailable, missing ? "the secret " + name + " is not set" : content.error().message,
              hint);
}

}  // namespace

Result<void> check_secret_name(std::string_view name) {
  const auto flaw = find_flaw(Grants{.secrets = {std::string(name)}});
  if (flaw) return fail(Outcome::invalid, flaw->message, flaw->hint);
  return {};
}

Result<void> check_secret_value(std::string_view value) {
  if (value.empty()) return fail(Outcome::invalid, "the secret is empty", "give its value on standard input");
  if (value.size() > max_secret_size)
    return fail(Outcome::invalid, "the secret is larger than " + format_size(max_secret_size));
  if (value.find('\0') != std::string_view::npos) {
    return fail(Outcome::invalid, "the secret holds a NUL byte, which a variable cannot",
                "store it as UTF-8 or base64");
  }
  return {};
}

Result<void> store_secret(const Context& context, const std::string& name, std::string_view value) {
  return check_secret_value(value)
      .and_then([&] { return secret_path(context, name); })
      .and_then([&](const std::string& path) {
        return replace_file(path, std::string(secret_header).append(value), 0600, Durability::synced);
      });
}

Result<void> remove_secret(const Context& context, const std::string& name) {
  const auto path = secret_path(context, name);
  if (!path) return fail(path.error());
  if (unlink(path->c_str()) == 0) return {};
  if (errno == ENOENT) return fail(Outcome::not_found, "no secret " + name + " is stored for this workspace");
  return fail(Outcome::unavailable, fmt::format("cannot remove {}: {}", *path, error_text(errno)));
}

Result<Strings> stored_secret_names(const Context& context) {
  if (auto usable = require_state(context); !usable) return fail(usable.error());
  auto entries = list_folder(context.workspace_state + "/secrets");
  if (!entries) return fail(entries.error());
  Strings names;
  for (auto& entry : *entries) {
    if (check_secret_name(entry.name)) names.push_back(std::move(entry.name));
  }
  std::ranges::sort(names);
  return names;
}

Result<Secrets> stored_secrets(const Context& context) {
  Secrets secrets;
  if (!require_state(context)) return secrets;
  const auto names = stored_secret_names(context);
  if (!names) return fail(names.error());
  for (const auto& name : *names) {
    auto value = read_secret(context, name);
    if (!value) return fail(value.error());
    secrets[name] = std::move(*value);
  }
  return secrets;
}

Secrets available_secrets(const Context& context, const Strings& names) {
  Secrets secrets;
  for (const auto& name : names) secrets.merge(find_secrets(context, {name}).value_or(Secrets()));
  return secrets;
}

Secrets without_stand_ins(Secrets keys) {
  constexpr std::size_t shortest_key = 8;
  std::erase_if(keys, [](const Secrets::value_type& key) { return key.second.size() < shortest_key; });
  return keys;
}

Result<Secrets> find_secrets(const Context& context, const Strings& names) {
  Secrets secrets;
  for (const auto& name : names) {
    Result<std::string> value = context.variable(name);
    if (value->empty()) value = read_secret(context, name);
    if (!value) return fail(value.error());
    secrets[name] = std::move(*value);
  }
  return secrets;
}

}  // namespace opkit
