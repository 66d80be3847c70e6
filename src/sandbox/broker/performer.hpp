#pragma once

#include <set>
#include <vector>

#include "sandbox/broker/caller.hpp"
#include "sandbox/broker/gate.hpp"
#include "sandbox/broker/harmless_files.hpp"
#include "sandbox/broker/protected_files.hpp"
#include "sandbox/broker/queries.hpp"

namespace opkit::broker {

/// Performs trapped calls for the command, with the kernel's own results and errors. It hands a call back
/// to the kernel only where Landlock would stop whatever other path the command had swapped in.
class Performer {
 public:
  /// `root` is the command's.
  Performer(const Setting& setting, Fd root);

  Answer perform(const Request& request);
  [[nodiscard]] Strings left_in_scratch() const { return gate_.left_in_scratch(); }
  [[nodiscard]] Queries& queries() { return queries_; }
  /// Binds the broker's own descriptor for a thread's socket. Gives a handle for the new file.
  OrErrno<Fd> bind_socket_file(pid_t thread, const std::string& path, const Fd& socket);
  [[nodiscard]] const Resolver& resolver() const { return resolver_; }

  /// Whether `settle` should be called now and then.
  [[nodiscard]] bool is_waiting() const { return protected_.has_private_files() || harmless_.is_waiting(); }
  void settle();
  std::vector<Refusal> refusals() { return gate_.refusals(); }
  /// Once every process of the command has gone.
  std::vector<Refusal> finish();

 private:
  /// One entry that a rename moves.
  struct Move {
    std::string from;
    std::string to;
    FileStatus status;
    Ruling source;
    Ruling target;
  };

  // performer_open.cpp
  Answer open(const Request& request);
  [[nodiscard]] std::optional<Answer> open_terminal(const Place& place, int flags) const;
  [[nodiscard]] Answer open_path_only(const Request& request) const;
  Answer open_nameless(const Request& request, const Place& place, bool is_diverted);
  Answer open_new_nameless(const Request& request, const Place& folder);
  void hold_just_made(const Place& place, const Fd& file);
  Answer open_named(const Request& request, Place place);
  [[nodiscard]] Answer leave_to_kernel(const Request& request) const;
  /// The broker must never block, so it has opened the file without waiting.
  static Answer hand_over(Fd file, int flags, mode_t mode);

  // performer_read.cpp
  Answer open_for_reading(const Request& request);
  Answer open_for_reading(const Request& request, const Place& place);
  std::optional<Answer> open_by_plain_path(const Request& request);
  [[nodiscard]] Answer open_special(const Request& request, const Place& place) const;
  [[nodiscard]] Answer hand_over_read(Fd file, const std::string& path, int flags) const;
  [[nodiscard]] bool is_given(const Fd& file) const;

  // performer_names.cpp
  int make(const Request& request);
  int hard_link(const Request& request);
  int remove(const Request& request);

  // performer_sockets.cpp
  Answer bind(const Request& request);
  int allow_socket_file(const Place& place);

  // performer_rename.cpp
  int rename(const Request& request);
  int save_moves(const std::vector<Move>& moves, const Place& to, bool exchanges);
  int conclude_rename(int error, const Place& from, const Place& to, bool exchanges);
  int rename_onto_protected(const Place& from, Place& to, Ruling source, Ruling target);
  int list_moves(const Place& from, const Place& to, Ruling source, Ruling target, std::vector<Move>& moves);
  int allow_move(const Move& move, const Place& top);

  // performer_metadata.cpp
  int change_metadata(const Request& request);
  int change_named(const Request& request, Place& place);
  int allow_protected_metadata(const Request& request, const Place& place, Guard guard);

  /// A place that does not exist yet, judged for such an entry.
  OrErrno<Ruling> judge_new(Resolved& place, Creation creation);
  /// A file that has no path may be changed if no other name leads to it.
  [[nodiscard]] bool may_change_nameless(const Place& place) const;
  /// A process has one umask, so the broker cannot take on the caller's. `given` goes to the kernel, and
  /// `missing` is what the broker's own umask then takes away wrongly.
  struct NewMode {
    mode_t given;
    mode_t missing;
    mode_t resulting;
  };
  [[nodiscard]] OrErrno<NewMode> new_mode(const Request& request);
  static void add_to_mode(const Fd& file, mode_t missing);

  const Setting& setting_;
  Resolver resolver_;
  Gate gate_;
  ProtectedFiles protected_;
  HarmlessFiles harmless_;
  ReadRules read_rules_;
  Queries queries_;
  LastCaller caller_;
  mode_t own_umask_;
  /// The file that the last trapped call made, which needs no further judging: an unpacker sets its owner,
  /// mode and times next. While it is held, no other file can get its inode.
  Fd just_made_;
  FileStatus just_made_status_{};
  std::set<std::pair<dev_t, ino_t>> made_nameless_;  ///< With O_TMPFILE.
};

}  // namespace opkit::broker
