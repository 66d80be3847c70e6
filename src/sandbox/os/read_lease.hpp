#pragma once

#include <string>

#include "core/base/files.hpp"

namespace opkit {

/// Makes whoever opens a file for writing wait until this is gone, or for the kernel's 45 seconds. Where
/// the file is another user's, or its file system has no leases, it holds nothing.
class ReadLease {
 public:
  /// `unavailable` if the file is open for writing already.
  static Result<ReadLease> take(const std::string& path);

  ReadLease() = default;
  ReadLease(ReadLease&&) noexcept = default;
  ReadLease& operator=(ReadLease&& other) noexcept;
  ~ReadLease();

  [[nodiscard]] bool has_waiting_writer() const;

 private:
  Fd file_;
};

}  // namespace opkit
