#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/text.hpp"
#include "features/init/project.hpp"

namespace opkit::init {

struct DraftOp {
  std::string name;
  std::string description;
  Strings run;
  Strings write;  ///< None for an op that only reads. Beside ".", they serve only for .gitignore.
  bool check = false;
  bool sandbox = true;
  std::string remark;  ///< One line of comment.
  Strings read;
};

/// The ops that one tool's files suggest.
struct Section {
  std::string tool;
  std::vector<DraftOp> ops;
  Strings litter;  ///< Patterns, as in .gitignore, for what its ops write without declaring it.
};

/// The manifest's text. Op names are first made valid and unique; an earlier section keeps a plain name.
std::string render_manifest(std::vector<Section>& sections);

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
