#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "core/base/text.hpp"
#include "opkit/json.hpp"

namespace opkit::init {

/// The files of a project, which are only ever read. One that cannot be read is passed over, with a note.
class Project {
 public:
  /// `top` is the folder above which nothing belongs to it, such as the git root.
  Project(std::string root, std::string top) : root_(std::move(root)), top_(std::move(top)) {}

  [[nodiscard]] std::string path(std::string_view name) const;
  [[nodiscard]] bool has(std::string_view name) const;
  /// The first of `names` that exists, or "".
  [[nodiscard]] std::string first_of(const Strings& names) const;
  /// Where the folders above it hold `name`, nearest first, as in `../../name`.
  [[nodiscard]] Strings above(std::string_view name) const;
  /// The folders beside it that hold the packages to which `modules` links, as in `../../libs`.
  [[nodiscard]] Strings linked_from(const std::string& modules) const;
  /// Without a BOM or carriage returns; empty for a missing file.
  std::string text(std::string_view name);
  /// Null for a missing file.
  Json json(std::string_view name);

  /// Declares the top-level folder that holds `folder`, unless no grant should or could name it.
  void add_output_folder(Strings& write, std::string_view folder) const;
  /// Declares the usual output folders that `text` mentions.
  void add_mentioned_outputs(Strings& write, std::string_view text) const;

  [[nodiscard]] const Strings& notes() const { return notes_; }

 private:
  std::string root_;
  std::string top_;
  Strings notes_;
};

/// Letters, digits, "_", "-" and ".", and no dash in front.
bool is_plain_name(std::string_view name);

}  // namespace opkit::init
