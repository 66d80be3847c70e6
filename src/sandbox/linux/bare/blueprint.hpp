#pragma once

#include <cstddef>
#include <cstdint>

// What opkit and the two processes in bare/ share. They run in opkit's own memory, which spares a fork,
// so they may use no heap, no errno and no library code: hence plain structs and pointers.
namespace opkit::bare {

template <class T>
struct List {
  T* items;
  std::size_t count;
};

enum class NodeKind : std::uint8_t { folder, file, link };

/// An entry of the new root. `text` is a link's target or a file's content.
struct Node {
  NodeKind kind;
  const char* path;
  const char* text;
};

enum class MountKind : std::uint8_t {
  host,      ///< The host's file or folder of the same path.
  skeleton,  ///< The new root's own folder of that path.
  blocked,   ///< A regular file that cannot be opened.
  plugged,   ///< A device that cannot be opened, over a socket or the like.
  stand_in,  ///< The host's file `source`, read-only.
  lasting,   ///< The host's folder `source`.
};

struct Mount {
  MountKind kind;
  bool writable;
  bool guards;        ///< It takes access away, and so must be put back if the host replaces its file.
  bool on_host_file;  ///< It goes if the host removes that file.
  const char* path;
  int tree;
  const char* source;
};

struct OverlayMount {
  const char* path;
  const char* options;
};

struct LayerMount {
  const char* path;
  const char* options;
  const char* instead;  ///< The folder to show where the overlay fails; null for the path's own.
};

struct LandlockRule {
  const char* path;
  std::uint64_t rights;
};

struct LandlockRuleset {
  std::uint64_t files;
  std::uint64_t network;
  std::uint64_t scopes;
};

struct Filter {
  std::uint16_t length;
  const void* instructions;
};

/// Stages before `view` fail alike for every command on a machine.
enum class Stage : std::uint8_t {
  none,
  supervisor,
  namespaces,
  view,
  overlay,
  restrictions,
  listener,
  folder,
  exec
};

struct Failure {
  Stage stage;
  int error;
  const char* subject;
};

/// Single bytes on the control socket. Its closing means `kill`. `start` includes `view`.
/// A byte up to `last_signal` is a signal for the command's process group.
enum class Order : char { prepare = 'p', view = 'v', start = 's', terminate = 't', kill = 'k', show = 'w' };

inline constexpr char last_signal = 64;

/// The supervisor's answer. `lives_on` is followed by `all_gone`.
enum class News : char { all_gone, lives_on };

/// The byte that comes with a descriptor on the gate.
enum class Handed : char { proxy_listener, broker_listener };

/// The processes that still ran when the command ended by itself.
struct Leftovers {
  // NOLINTBEGIN(*-avoid-c-arrays): std::array's members would be library code
  static constexpr int most_named = 5;
  struct Named {
    char words[512];  ///< Each ends in NUL.
    int size;
  };
  int count;
  Named named[most_named];
  // NOLINTEND(*-avoid-c-arrays)
};

struct Command {
  const char* program;
  const char* const* argv;
  const char* const* environment;
  const char* cwd;
  List<const char> input_text;
  std::int64_t timeout_ms;
  std::uint64_t task_limit;  ///< 0 for none.
  bool joins_streams;
  bool keeps_leftovers;
  int described;      ///< A flag: all the above is set.
  int ending_signal;  ///< Set before Order::terminate; 0 for TERM.

  // Set by the supervisor and the command's process.
  std::int64_t executed_ms;  ///< When the set-up was done; 0 until then.
  bool timed_out;
  int wait_status;
  Leftovers leftovers;
};

struct Blueprint {
  // Set before the supervisor exists.
  bool confined;
  bool namespaces;
  bool own_network;
  std::uint16_t proxy_port;  ///< 0 for none.
  bool made_ahead;           ///< Nobody waits for it yet.
  bool only_holds;           ///< It is the first process of a shared sandbox, and runs no command.
  /// The supervisor stays outside the shared sandbox's processes, and only the command joins them.
  bool joins;
  bool joins_network;
  List<int> lent;  ///< With `joins`: a handle on the first process, and then the kept views.
  int control;
  int gate;   ///< Carries the listeners, and closes when the command starts.
  int input;  ///< -1 for none.
  int out;
  int err;
  List<const int> passed;  ///< The caller's own, which stay open under their numbers.
  bool terminal;           ///< Those three are one pseudo-terminal, which becomes the controlling one.
  List<Filter> filters;
  /// Sends writes to the broker; may be empty. It is set before Order::start where there are no namespaces.
  Filter broker_filter;
  bool hands_over_last;  ///< That filter is loaded just before the exec: it is not known sooner, or traps the
                         ///< set-up.
  bool waits_killably;
  Filter last_filter;             ///< Denies calls that the set-up itself needs; may be empty.
  List<const Node> common_nodes;  ///< What every view has. Each file gets the host's device of its name.
  List<const char> processors;    ///< The affinity to restore for the command; may be empty.
  char* command_stack;

  // Set before Order::start.
  const char* tmpfs_size;
  List<OverlayMount> overlays;
  List<LayerMount> layers;
  const char* layers_top;
  List<Node> nodes;
  List<Mount> mounts;
  List<const char*> pins;
  LandlockRuleset ruleset;
  List<LandlockRule> rules;
  std::uint32_t capabilities;
  bool shows_later;  ///< Order::show may come, or a stand-in may have to be put back.
  bool has_kept_view;
  int kept_view;
  Command command;
  const char* temp_folder;  ///< To remove if opkit dies first.

  // Set by the supervisor and the command's process.
  int supervisor;         ///< Its own id, as the command sees it.
  int supervisor_handle;  ///< With `joins`.
  std::uint64_t mark;     ///< With `joins`: the number of the call's own UTS namespace.
  int root;
  int tmpfs;
  int mask;      ///< What is mounted on a `blocked` file; 0 until one needs it.
  int host;      ///< With `shows_later`: the old root.
  int skeleton;  ///< And a writable copy of the new one.
  const char* path_to_show;
  int show_result;  ///< 1 or -errno, once Order::show has been carried out.
  int view_ready;   ///< A flag.
  Failure failure;
};

/// The entry point of the supervisor, which is PID 1 where there are namespaces.
int supervise(void* blueprint);

}  // namespace opkit::bare
