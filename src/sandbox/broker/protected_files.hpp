#pragma once

#include <map>
#include <string>
#include <vector>

#include "sandbox/broker/gate.hpp"
#include "sandbox/broker/known_content.hpp"
#include "sandbox/broker/vetting.hpp"

namespace opkit::broker {

/// Writes to protected files. The command only ever gets a private file. Once that is complete, its content
/// is checked, and then published or dropped, so nothing planted is visible even for a moment.
class ProtectedFiles {
 public:
  ProtectedFiles(const Setting& setting, const Resolver& resolver, Gate& gate);

  /// `mode` is for a new file, with the umask applied.
  OrErrno<Fd> open(Place place, Guard guard, int flags, mode_t mode);
  /// Puts content there at once, or refuses it. These give 0 or an errno.
  int replace(Place& place, Guard guard, const Content& content);
  /// Before the file is removed.
  int allow_removal(const Place& place, pid_t thread);
  int allow_mode(const Place& place, Guard guard, mode_t mode);

  /// The command has made this protected folder. It goes again if all that was meant for it is dropped.
  void note_folder(const std::string& path) { made_folders_.push_back(path); }

  [[nodiscard]] bool is_private(const FileStatus& status) const;
  [[nodiscard]] bool has_private_files() const { return !private_.empty(); }
  /// Publishes or drops those that nothing has open for writing; at the end, all of them.
  void settle(bool is_the_end);

 private:
  struct PrivateFile {
    Place place;
    Guard guard;
    Fd file;  ///< Only for reading.
    FileStatus status;
  };

  /// What is really there, and what the command is shown instead.
  [[nodiscard]] OrErrno<Content> read_real(const Place& place) const;
  [[nodiscard]] OrErrno<Content> read_shown(const Place& place) const;
  /// `file` may hold the same content, and is then given the name itself.
  bool publish_if_harmless(Place& place, Guard guard, Content content, const Fd& file);
  int put(Place& place, const Content& content, const Fd& file);
  int put_behind_stand_in(const Place& place, const Content& content);
  void settle_one(PrivateFile& written);

  const Setting& setting_;
  const Resolver& resolver_;
  Gate& gate_;
  KnownContent known_;
  Vetting vetting_;
  std::vector<PrivateFile> private_;
  Strings made_folders_;
  Strings dropped_;
  std::map<std::string, Content> removed_;  ///< git removes a file before it writes the new one.
};

/// The content of a regular file or a link, up to the size that a protected file may have.
OrErrno<Content> read_content(const Place& place);
/// Whether anyone may still write the file through a descriptor or a mapping. Where the file system cannot
/// tell, the answer is yes.
bool is_open_for_writing(const Fd& file);

}  // namespace opkit::broker
