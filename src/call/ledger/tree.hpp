#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/text.hpp"
#include "core/store/context.hpp"
#include "core/store/repository.hpp"

namespace opkit {

enum class FileKind : char { plain = 'f', executable = 'x', link = 'l' };

/// Of one of git's modes, such as 100755.
FileKind kind_of_mode(std::string_view mode);

struct TreeFile {
  std::string path;  ///< From the repository's root.
  FileKind kind = FileKind::plain;
  std::string hash;          ///< git's, of the bytes as they are.
  std::string stored_hash;   ///< Of what a commit would hold. Only runs without a `committed` tree have it.
  std::uint64_t inode = 0;   ///< With `changed`, what the disk said before the file was hashed.
  std::int64_t changed = 0;  ///< In nanoseconds.
};

/// Files in the order of their paths. Those of submodules are among them.
using Tree = std::vector<TreeFile>;

/// Equal for equal content, however it is committed or staged.
std::string tree_digest(const Tree& tree);

enum class Difference : std::uint8_t {
  content,
  touched,    ///< Also a file that was changed and changed back.
  committed,  ///< The second tree is a commit's.
};

Strings differing_paths(const Tree& one, const Tree& other, Difference difference);

std::string encode_tree(const Tree& tree);
/// Empty where the text is damaged, or of another version.
Tree decode_tree(std::string_view text);

struct CommitListing {
  Tree files;
  std::vector<std::pair<std::string, std::string>> submodules;  ///< Each one's path and commit.
};

Result<CommitListing> list_commit(const Context& context, const Repository& repository,
                                  const std::string& commit);

/// The files of a commit, with those of the submodules that are checked out.
Result<Tree> committed_tree(const Context& context, const Repository& repository, const std::string& commit);

}  // namespace opkit
