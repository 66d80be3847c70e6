#pragma once

#include "core/base/files.hpp"
#include "core/store/context.hpp"

// Whether a person has the workspace's page open, for any process to ask.
namespace opkit {

/// A shared lock on a whole file. It ends with its process at the latest.
class Claim {
 public:
  explicit Claim(Fd file);
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  /// Unlocks outright, since a sandbox that is starting may hold a copy of the descriptor.
  ~Claim();

  explicit operator bool() const { return held_; }
  [[nodiscard]] int fd() const { return file_.get(); }

 private:
  Fd file_;
  bool held_;
};

/// Takes no lock itself, so those who ask never disturb one another.
bool is_claimed(const std::string& path);

/// For a `Claim` that says that the page is open. Empty where the state folder cannot be used.
Fd open_page_file(const Context& context);

bool page_is_open(const Context& context);

}  // namespace opkit
