#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "sandbox/policy/advice.hpp"
#include "sandbox/policy/resolved_grants.hpp"
#include "sandbox/process/child.hpp"

namespace opkit {

enum class ConnectionsSeen : std::uint8_t { unknown, none_refused, refused };

/// A confined command that met trouble.
struct Mishap {
  const Context& context;
  const ResolvedGrants& resolved_grants;
  const Launch& launch;
  Adviser adviser;
  SandboxLevel level;
  std::string_view output;
  std::string_view home;      ///< The command's.
  bool guesses_reads = true;  ///< Not where they are known.
  ConnectionsSeen connections = ConnectionsSeen::unknown;
  bool has_broker = true;
};

/// Notices the system's words for a failed read in the output of a command that may yet succeed.
class Complaints {
 public:
  void add(std::string_view bytes);
  [[nodiscard]] bool were_heard() const { return were_heard_; }

 private:
  std::size_t examined_ = 0;
  bool were_heard_ = false;
};

/// Only at the start of a word: ModuleNotFoundError is no ENOTFOUND.
bool mentions(std::string_view lower_text, std::initializer_list<std::string_view> phrases);

/// Where the output suggests that the sandbox was the cause, and the policy agrees, says which grant would
/// allow a read or a connection. Only a guess, so it never decides an outcome.
std::string denial_hint(const Mishap& mishap);
/// For a command that succeeded all the same, as `cat ~/notes | head` does.
std::string failed_read_note(const Mishap& mishap);

}  // namespace opkit
