#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/text.hpp"
#include "features/init/project.hpp"

namespace opkit::init {

/// An optional argument, whose placeholder follows the op's `run`.
struct DraftArgument {
  std::string_view name;
  std::string_view keys;    ///< As in an inline table.
  std::string_view option;  ///< Stands before the value.
};

DraftArgument paths_argument();

struct DraftOp {
  std::string name;
  std::string description;
  Strings run;
  Strings write;  ///< None for an op that only reads. Beside ".", they serve only for .gitignore.
  bool check = false;
  bool sandbox = true;
  Strings remarks;  ///< Each is one line of comment.
  Strings read;
  std::string
      task;  ///< The name that the project gave it, spelled as an op's. Empty for opkit's own command.
  std::vector<DraftArgument> arguments;
  bool sets_ci = false;  ///< With `CI` set, many test runners neither watch nor write snapshots.
  std::string must_print;
  std::string must_not_print;
  Strings needs;
};

/// A script, target or recipe.
struct Task {
  Strings needs;  ///< The same tool's tasks that run with it.
  std::string script;
  bool is_check = false;
};

/// Whether a task of this name tests or lints.
bool is_check_name(std::string_view task);

/// The ops that one tool's files suggest.
struct Section {
  std::string tool;
  std::vector<DraftOp> ops;
  Strings litter;  ///< Patterns, as in .gitignore, for what its ops write without declaring it.
  std::map<std::string, Task> tasks;  ///< Also those that get no op. "" is the default one.
};

/// Makes the ops' names valid and unique. An earlier section keeps a plain name.
void name_ops(std::vector<Section>& sections);

std::string render_manifest(const std::vector<Section>& sections);

/// The op for a script, target or recipe that builds, tests or lints. There is none for any other, nor
/// for one that deploys, rewrites sources or never ends.
std::optional<DraftOp> op_for_task(const std::string& task, Strings run, Strings write);

/// Appends a path once.
void add_path(Strings& paths, const std::string& path);

// Each reads one tool's files, and gives no ops where the project does not use that tool.

Section draft_cmake(Project& project);
Section draft_cargo(Project& project);
Section draft_go(Project& project);
Section draft_node(Project& project);
Section draft_python(Project& project);
Section draft_make(Project& project);
Section draft_just(Project& project);
Section draft_scripts(Project& project);

}  // namespace opkit::init
