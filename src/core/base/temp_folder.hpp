#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "opkit/outcome.hpp"

namespace opkit {

/// The real path of `preferred`, else of this process's TMPDIR, else of /tmp: the first that exists.
std::string temp_root(const std::string& preferred = {});

/// Owns a private folder that commands may be granted, unlike one in the state folder.
class TempFolder {
 public:
  /// Its name is `prefix` and six random characters. Errors are `unavailable`.
  static Result<TempFolder> make(std::string_view prefix, const std::string& parent = temp_root());

  TempFolder() = default;
  TempFolder(TempFolder&& other) noexcept : path_(std::exchange(other.path_, {})) {}
  TempFolder& operator=(TempFolder&& other) noexcept {
    path_.swap(other.path_);
    return *this;
  }
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  /// Empty where it owns none.
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace opkit
