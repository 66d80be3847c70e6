#pragma once

#include <string>
#include <string_view>

#include "core/base/text.hpp"
#include "core/store/context.hpp"
#include "opkit/op.hpp"

namespace opkit {

/// Whether the op comes from a built-in pack, whose grants no user can edit.
bool is_built_in(const Op& op);

/// Says how to grant something: with the exact flag for `exec`, or the exact manifest line for an op.
struct Adviser {
  const Op& op;
  bool ad_hoc = false;

  /// A path as the flag or the manifest takes it.
  [[nodiscard]] std::string spell(const Context& context, std::string_view path) const;

  [[nodiscard]] std::string read(const std::string& path) const;
  [[nodiscard]] std::string write(const Strings& paths) const;
  [[nodiscard]] std::string socket(const std::string& path) const;
  /// With no hosts, the whole network.
  [[nodiscard]] std::string network(const Strings& hosts) const;
  [[nodiscard]] std::string limit(std::string_view name) const;
  [[nodiscard]] std::string timeout() const;

 private:
  [[nodiscard]] std::string place() const;
  [[nodiscard]] std::string grant(std::string_view flag, std::string_view key, Strings held,
                                  const Strings& added) const;
};

}  // namespace opkit
