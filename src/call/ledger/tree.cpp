#include "call/ledger/tree.hpp"

#include <algorithm>

#include "call/ledger/git.hpp"
#include "core/base/digest.hpp"
#include "core/base/scanning.hpp"

namespace opkit {
namespace {

constexpr std::string_view tree_header = "opkit-tree 1\n";
constexpr std::string_view tree_end = "end";

bool files_differ(const TreeFile& one, const TreeFile& other, Difference difference) {
  const bool same_hash =
      one.hash == other.hash || (difference == Difference::committed && one.stored_hash == other.hash);
  const bool touched =
      difference == Difference::touched && (one.changed != other.changed || one.inode != other.inode);
  return !same_hash || one.kind != other.kind || touched;
}

Result<void> add_committed(const Context& context, const Repository& repository, const std::string& commit,
                           const std::string& prefix, Tree& tree) {
  auto listing = list_commit(context, repository, commit);
  if (!listing) return fail(listing.error());
  for (auto& file : listing->files)
    tree.push_back({join_path(prefix, file.path), file.kind, std::move(file.hash)});
  for (const auto& [path, its_commit] : listing->submodules) {
    const auto submodule = repository_at(join_path(repository.root, path));
    if (!submodule) continue;
    if (auto added = add_committed(context, *submodule, its_commit, join_path(prefix, path), tree); !added)
      return added;
  }
  return {};
}

}  // namespace

FileKind kind_of_mode(std::string_view mode) {
  if (mode == "120000") return FileKind::link;
  return mode == "100755" ? FileKind::executable : FileKind::plain;
}

Result<CommitListing> list_commit(const Context& context, const Repository& repository,
                                  const std::string& commit) {
  const auto output =
      git_output(context, repository, {.argv = {"ls-tree", "-r", "-z", "--full-tree", commit}});
  if (!output) return fail(output.error());
  CommitListing listing;
  for (auto entry : split(*output, '\0')) {
    const auto mode = take_until(entry, ' ');
    const auto type = take_until(entry, ' ');
    const std::string hash(take_until(entry, '\t'));
    if (type == "blob") {
      listing.files.push_back({std::string(entry), kind_of_mode(mode), hash});
    } else {
      listing.submodules.emplace_back(entry, hash);
    }
  }
  return listing;
}

std::string tree_digest(const Tree& tree) {
  std::size_t size = 0;
  for (const auto& file : tree) size += file.hash.size() + file.path.size() + 2;
  std::string text;
  text.reserve(size);
  for (const auto& file : tree)
    text.append(1, static_cast<char>(file.kind)).append(file.hash).append(file.path).append(1, '\0');
  return digest(text);
}

Strings differing_paths(const Tree& one, const Tree& other, Difference difference) {
  Strings paths;
  auto left = one.begin();
  auto right = other.begin();
  while (left != one.end() || right != other.end()) {
    if (right == other.end() || (left != one.end() && left->path < right->path)) {
      paths.push_back((left++)->path);
    } else if (left == one.end() || right->path < left->path) {
      paths.push_back((right++)->path);
    } else if (const auto& file = *left++; files_differ(file, *right++, difference)) {
      paths.push_back(file.path);
    }
  }
  return paths;
}

std::string encode_tree(const Tree& tree) {
  std::string text(tree_header);
  for (const auto& file : tree) {
    fmt::format_to(std::back_inserter(text), "{}{} {} {} {} {}{}", static_cast<char>(file.kind), file.hash,
                   file.stored_hash, file.inode, file.changed, file.path, '\0');
  }
  return text.append(tree_end);
}

Tree decode_tree(std::string_view text) {
  if (!text.starts_with(tree_header) || !text.ends_with(tree_end)) return {};
  const auto entries =
      split(text.substr(tree_header.size(), text.size() - tree_header.size() - tree_end.size()), '\0');
  Tree tree;
  tree.reserve(entries.size());
  for (auto entry : entries) {
    TreeFile& file = tree.emplace_back();
    file.kind = static_cast<FileKind>(entry[0]);
    entry.remove_prefix(1);
    file.hash = take_until(entry, ' ');
    file.stored_hash = take_until(entry, ' ');
    file.inode = parse_number<std::uint64_t>(take_until(entry, ' ')).value_or(0);
    file.changed = parse_number<std::int64_t>(take_until(entry, ' ')).value_or(0);
    file.path = entry;
  }
  return tree;
}

Result<Tree> committed_tree(const Context& context, const Repository& repository, const std::string& commit) {
  Tree tree;
  if (auto added = add_committed(context, repository, commit, "", tree); !added) return fail(added.error());
  std::ranges::sort(tree, {}, &TreeFile::path);
  return tree;
}

}  // namespace opkit
