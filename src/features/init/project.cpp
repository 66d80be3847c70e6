#include "features/init/project.hpp"

#include <algorithm>
#include <filesystem>

#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/base/paths.hpp"
#include "core/base/scanning.hpp"
#include "core/base/units.hpp"
#include "core/op/names.hpp"
#include "features/init/draft.hpp"
#include "sandbox/policy/guarded.hpp"
#include "sandbox/policy/secret_files.hpp"

namespace opkit::init {
namespace {

bool is_name_character(char c) { return is_letter(c) || is_digit(c) || contains("_-.", {&c, 1}); }

}  // namespace

bool is_plain_name(std::string_view name) {
  constexpr std::size_t longest = 100;
  return !name.empty() && name.size() <= longest && !name.starts_with('-') &&
         std::ranges::all_of(name, is_name_character);
}

std::string Project::path(std::string_view name) const { return join_path(root_, name); }

bool Project::has(std::string_view name) const { return exists(path(name)); }

std::string Project::first_of(const Strings& names) const {
  for (const auto& name : names) {
    if (has(name)) return name;
  }
  return {};
}

Strings Project::above(std::string_view name) const {
  Strings found;
  std::string relative(name);
  for (std::string_view folder = root_; folder != top_; folder = parent_of(folder)) {
    if (has(relative.insert(0, "../"))) found.push_back(relative);
  }
  return found;
}

Strings Project::linked_from(const std::string& modules) const {
  Strings found;
  for (const auto& entry : readable_entries(path(modules))) {
    const std::string name = join_path(modules, entry.name);
    if (entry.type == EntryType::folder && entry.name.starts_with('@')) {
      for (const auto& folder : linked_from(name)) add_path(found, folder);
    }
    const auto target = entry.type == EntryType::link ? real_path(path(name)) : std::nullopt;
    if (!target || !is_within(*target, top_) || *target == top_ || is_within(*target, root_) ||
        contains(relative_to(*target, top_), "node_modules/"))
      continue;
    const std::filesystem::path folder = parent_of(*target) == top_ ? *target : parent_of(*target);
    add_path(found, folder.lexically_relative(root_).string());
  }
  std::ranges::sort(found);
  return found;
}

std::string Project::text(std::string_view name) {
  auto content = read_file(path(name), 4 * mib);
  if (!content) {
    if (has(name)) notes_.push_back(fmt::format("{} was passed over: {}", name, content.error().message));
    return {};
  }
  content->erase(0, mark_size(*content));
  std::erase(*content, '\r');
  return std::move(*content);
}

Json Project::json(std::string_view name) {
  const std::string content = text(name);
  auto parsed = content.empty() ? Json() : parse_json(content);
  if (!parsed) notes_.push_back(fmt::format("{} was passed over: {}", name, parsed.error().message));
  return parsed ? std::move(*parsed) : Json();
}

void Project::add_output_folder(Strings& write, std::string_view folder) const {
  if (folder.starts_with("./")) folder.remove_prefix(2);
  const std::string top(folder.substr(0, folder.find('/')));
  const bool guarded = is_secret_name(top) || std::ranges::count(protected_names, top) > 0;
  if (!is_plain_name(top) || top == "." || top == ".." || guarded || (has(top) && !is_folder(path(top))))
    return;
  add_path(write, top + '/');
}

void Project::add_mentioned_outputs(Strings& write, std::string_view text) const {
  const std::initializer_list<std::string_view> usual{"build",  "dist",          "out",        "coverage",
                                                      ".next",  ".nuxt",         ".output",    ".svelte-kit",
                                                      ".turbo", ".parcel-cache", ".nyc_output"};
  std::string spaced(text);
  std::ranges::replace_if(spaced, [](char c) { return !is_name_character(c); }, ' ');
  for (const auto word : split(spaced, ' ')) {
    // Alone, "build" is more often a verb than a folder.
    const std::size_t end = word.data() + word.size() - spaced.data();
    if (is_one_of(word, usual) && (word != "build" || text.substr(end).starts_with('/')))
      add_output_folder(write, word);
  }
}

}  // namespace opkit::init
