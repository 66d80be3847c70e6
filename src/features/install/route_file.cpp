#include "features/install/route_file.hpp"

#include <algorithm>

#include "core/base/digest.hpp"
#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "sandbox/policy/route_files.hpp"

namespace opkit::install {
namespace {

constexpr int route_receipt_version = 1;

bool has_item(const Json& list, const Json& item) {
  return list.is_array() && std::ranges::count(list, item) > 0;
}

Result<void> add_setting(const Host& host, ConfigText& config, const Setting& setting) {
  const Json& present = config.at(setting.path);
  if (setting.is_exclusive && !present.is_null() && present != setting.value) {
    return fail(Outcome::bad_config,
                fmt::format("{} already sets {}", route_file(host.name), join(setting.path, ".")),
                "remove that setting and try again; the file was left as it is");
  }
  if (!setting.value.is_array() || !present.is_array()) return config.merge(setting.path, setting.value);
  Json list = present;
  for (const auto& item : setting.value) {
    if (!has_item(present, item)) list.push_back(item);
  }
  return config.merge(setting.path, list);
}

// With the tables around it that it leaves empty, unless those were there before.
Result<void> erase_upwards(ConfigText& config, const ConfigText& earlier, Strings path) {
  do {
    if (auto erased = config.erase(path); !erased) return erased;
    path.pop_back();
  } while (!path.empty() && config.at(path).empty() && earlier.at(path).is_null());
  return {};
}

Result<void> remove_setting(ConfigText& config, const ConfigText& earlier, const Setting& setting) {
  const Json& old = earlier.at(setting.path);
  if (setting.value.is_object()) {
    for (const auto& item : setting.value.items()) {
      Setting inner{setting.path, item.value()};
      inner.path.push_back(item.key());
      if (auto removed = remove_setting(config, earlier, inner); !removed) return removed;
    }
    return {};
  }
  const Json& present = config.at(setting.path);
  if (setting.value.is_array() && present.is_array()) {
    Json rest = Json::array();
    for (const auto& item : present) {
      if (!has_item(setting.value, item) || has_item(old, item)) rest.push_back(item);
    }
    if (!rest.empty() || !old.is_null()) return config.merge(setting.path, rest);
  } else if (present != setting.value) {
    return {};
  }
  return old.is_null() ? erase_upwards(config, earlier, setting.path) : config.merge(setting.path, old);
}

}  // namespace

std::string receipt_file(const Host& host, const Context& context) {
  return route_folder(context, host.name) + "/receipt.json";
}

Result<std::optional<Receipt>> read_route_receipt(const Host& host, const Context& context) {
  const std::string path = receipt_file(host, context);
  const auto data = read_file(path, 32 * mib).and_then(parse_json);
  if (!data && data.error().outcome == Outcome::not_found) return std::nullopt;
  if (!data || member(*data, "version") != route_receipt_version)
    return fail(Outcome::bad_config, "cannot read " + path, "remove it, and run `opkit install` again");
  Receipt receipt{.program = text_member(*data, "program"),
                  .worktrees = data->value("worktrees", Strings()),
                  .installed = text_member(*data, "installed"),
                  .excluded = text_member(*data, "excluded")};
  if (member(*data, "earlier").is_string()) receipt.earlier = text_member(*data, "earlier");
  for (const auto& setting : member(*data, "settings"))
    receipt.settings.push_back({setting.value("path", Strings()), member(setting, "value")});
  return receipt;
}

std::string receipt_text(const Receipt& receipt) {
  Json settings = Json::array();
  for (const auto& setting : receipt.settings)
    settings.push_back({{"path", setting.path}, {"value", setting.value}});
  return dump_json({{"version", route_receipt_version},
                    {"program", receipt.program},
                    {"worktrees", receipt.worktrees},
                    {"settings", std::move(settings)},
                    {"installed", receipt.installed},
                    {"earlier", receipt.earlier ? Json(*receipt.earlier) : Json()},
                    {"excluded", receipt.excluded}});
}

Result<ConfigText> parse_route_file(const Host& host, const Content& content) {
  return ConfigText::parse(route_syntax(host), std::string(route_file(host.name)),
                           content.value_or(std::string(host.new_file)));
}

Result<std::string> with_settings(const Host& host, const Content& content,
                                  const std::vector<Setting>& settings) {
  auto config = parse_route_file(host, content);
  if (!config) return fail(config.error());
  for (const auto& setting : settings) {
    if (auto added = add_setting(host, *config, setting); !added) return fail(added.error());
  }
  return config->text();
}

Result<Content> without_settings(const Host& host, const Content& content, const Receipt& receipt) {
  if (!content) return content;
  if (digest(*content) == receipt.installed) return receipt.earlier;
  auto config = parse_route_file(host, content);
  const auto earlier = parse_route_file(host, receipt.earlier);
  if (!config || !earlier) return fail(config ? earlier.error() : config.error());
  for (const auto& setting : receipt.settings) {
    if (auto removed = remove_setting(*config, *earlier, setting); !removed) return fail(removed.error());
  }
  const bool is_emptied = config->text() != *content && is_bare(config->text(), host.new_file);
  return is_emptied && !receipt.earlier ? Content() : Content(config->text());
}

}  // namespace opkit::install
