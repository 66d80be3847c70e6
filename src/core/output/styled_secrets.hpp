#pragma once

#include <string>
#include <string_view>

#include "core/output/masker.hpp"

namespace opkit {

/// Masks the secrets that a colour code splits, as when a search highlights part of one. Such a line is
/// passed on and saved cleaned and masked.
class StyledSecrets {
 public:
  /// Takes masked bytes, and holds back only an unfinished line that has a control character and may
  /// end in the start of a secret.
  /// The view lasts until the next call.
  std::string_view add(std::string_view bytes, const Masker& masker);
  std::string_view finish(const Masker& masker);

 private:
  void release(const Masker& masker);

  std::string held_;
  std::string shown_;
};

}  // namespace opkit
