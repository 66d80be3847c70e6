#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/base/text.hpp"
#include "core/store/context.hpp"
#include "sandbox/policy/tool_table.hpp"

// The table of tools, applied to one caller's variables and disk.
namespace opkit {

struct FoundPlace {
  const Tool* tool;
  const ToolPlace* place;
  std::string path;  ///< As the tool spells it.
  bool exists = false;
  bool is_moved = false;            ///< By a variable or a setting of the tool's own.
  bool follows_cache_home = false;  ///< XDG_CACHE_HOME moves it.
  /// Of settings or certificates that hold a credential, or cannot be read: what may be shown of them.
  std::optional<std::string> cleaned;

  [[nodiscard]] bool holds_credential() const { return cleaned || place->role == PlaceRole::secret; }
};

/// Says quickly that most names in the home folder do not exist, from a few listings.
class HomeIndex {
 public:
  explicit HomeIndex(std::string home) : home_(std::move(home)) {}
  /// False only where the path is known to be absent.
  bool may_exist(std::string_view path);

 private:
  std::string home_;
  std::map<std::string, std::optional<Strings>, std::less<>> listings_;
};

/// The places that exist, and the stores and build caches that do not yet. In the table's order.
std::vector<FoundPlace> find_tool_places(const Context& context, HomeIndex& home);

/// Whether a folder has the usual name of a version manager's, wherever it lies.
bool is_named_like_manager(std::string_view folder);

/// The variable that moves this very place; empty where there is none.
std::string_view variable_of(const ToolPlace& place);

/// The caller's variables that choose a tool's version or move its folders, less any with a credential.
std::map<std::string, std::string> tool_variables(const Context& context);
/// Their names, as far as the table spells them out.
Strings tool_variable_names();

/// The words of a command line, and of any script in it. They point into `argv`.
std::set<std::string_view> words_of(const Strings& argv);
bool is_run_by(const Tool& tool, const std::set<std::string_view>& words);

/// One `*` in `pattern` matches any text.
bool matches_wildcard(std::string_view pattern, std::string_view name);

}  // namespace opkit
