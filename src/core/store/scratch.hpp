#pragma once

#include <string>

#include "core/base/files.hpp"
#include "core/store/context.hpp"

namespace opkit {

/// A private folder in the state folder, removed with this object. Those of dead processes are removed
/// when the next one is made.
class ScratchFolder {
 public:
  static Result<ScratchFolder> make(const Context& context);
  ScratchFolder(ScratchFolder&&) noexcept = default;
  ScratchFolder& operator=(ScratchFolder&&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  ScratchFolder(std::string path, Fd lock) : path_(std::move(path)), lock_(std::move(lock)) {}
  std::string path_;
  Fd lock_;
};

}  // namespace opkit
