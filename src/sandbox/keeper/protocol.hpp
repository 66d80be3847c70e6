#pragma once

#include <string>
#include <string_view>

#include "core/store/context.hpp"
#include "opkit/call.hpp"

// A call keeps one connection to the keeper for as long as it runs. Each message starts with one of these
// words; the comments give the other words, and then the descriptors.
namespace opkit::keeper {

/// To every new connection: the keeper's mount scope, each kept view's signature and its loopback's name; the
/// first process and the views, where there are namespaces.
inline constexpr const char* welcome = "welcome";
/// From a call: a tree's root and depth, and the root and patterns of its secret files.
inline constexpr const char* scan = "scan";
/// The answers to that: the paths that may have to be hidden, or that the call must look itself.
inline constexpr const char* found = "found";
inline constexpr const char* unwatched = "unwatched";
/// From a call: its id, its supervisor and, if it built one, its view's signature; its mark and that view.
inline constexpr const char* started = "started";
/// From a call: none of its processes is left.
inline constexpr const char* ended = "ended";
/// The answer is a copy of each running call's `started`, without a view, and then `ended`.
inline constexpr const char* list = "list";
/// To a call: end the command.
inline constexpr const char* stop = "stop";

/// How long one side waits for the other, which may be scanning a large tree.
inline constexpr int patience_ms = 30'000;

/// The keeper's own first argument.
inline constexpr std::string_view program_word = "keep-sandbox";

/// A keeper of another version or level has another socket, so it is never spoken to.
std::string socket_path(const Context& context, SandboxLevel most);
/// Every living keeper of the workspace on this machine holds a lock on it.
std::string roll_path(const Context& context);
/// Holds the lasting temporary folder and home.
std::string lasting_folder(const Context& context);

}  // namespace opkit::keeper
