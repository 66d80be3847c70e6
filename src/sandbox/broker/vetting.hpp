#pragma once

#include <optional>
#include <string>

#include "core/store/context.hpp"
#include "sandbox/policy/git_config_rules.hpp"
#include "sandbox/policy/write_rules.hpp"

namespace opkit::broker {

/// Judges new content for those of git's own files that everyday commands must write.
class Vetting {
 public:
  Vetting(const Context& context, const WriteRules& rules) : context_(context), rules_(rules) {}

  bool allows(Guard guard, const std::string& path, const std::string& before, const std::string& after);

 private:
  std::optional<GitKeys> keys_of(const std::string& settings);
  [[nodiscard]] bool is_protected_repository(const std::string& folder) const;

  const Context& context_;
  const WriteRules& rules_;
  std::pair<std::string, GitKeys> last_read_;  ///< git changes one key at a time.
};

}  // namespace opkit::broker
