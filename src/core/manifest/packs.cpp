#include "core/manifest/packs.hpp"

#include "builtin_packs.hpp"
#include "core/base/files.hpp"
#include "core/base/paths.hpp"
#include "core/op/names.hpp"

namespace opkit::toml_reader {
namespace {

constexpr std::string_view pack_suffix = ".toml";

PackSource builtin_pack(const Node& entry) {
  Strings known;
  for (const auto& pack : builtin_packs) {
    if (pack.name == entry.text()) return {fmt::format("<{} pack>", pack.name), std::string(pack.text)};
    known.emplace_back(pack.name);
  }
  entry.refuse(
      "unknown pack " + in_quotes(entry.text()),
      name_hint(entry.text(), known, "packs") + " (your own goes by its path, as in packs/team.toml)");
}

PackSource pack_file(const Node& entry, const std::string& workspace) {
  const std::string& written = entry.text();
  const std::string subject = "the pack " + in_quotes(written);
  if (workspace.empty() || written.find('\0') != std::string::npos) {
    entry.refuse(subject + " cannot be read here", "name a built-in pack, or a file from opkit.toml");
  }
  const std::string path = join_path(workspace, written);
  std::string stamp = stamp_of(path);
  const auto real = real_path(path);
  if (!real) entry.refuse(subject + " does not exist", "give its path from the manifest's folder");
  // A confined command can replace the file by a link, and an error would quote what that leads to.
  const bool in_workspace = is_within(*real, workspace);
  if (!in_workspace && is_within(normal_path(path), workspace)) {
    entry.refuse(subject + " is a link out of the workspace", "give the path that it leads to");
  }
  if (!real->ends_with(pack_suffix)) entry.refuse(subject + " is not a .toml file", "name the pack's file");
  auto text = read_file(*real, max_bytes);
  if (!text) {
    entry.refuse(printable(text.error().message),
                 "make it a readable file of at most " + format_size(max_bytes));
  }
  return {printable(written), std::move(*text), path, std::move(stamp), in_workspace};
}

}  // namespace

PackSource find_pack(const Node& entry, const std::string& workspace) {
  const bool is_path = contains(entry.text(), "/") || entry.text().ends_with(pack_suffix);
  return is_path ? pack_file(entry, workspace) : builtin_pack(entry);
}

}  // namespace opkit::toml_reader
