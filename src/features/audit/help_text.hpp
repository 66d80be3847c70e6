#pragma once

#include <string>
#include <string_view>

#include "core/base/text.hpp"

// What a program's help says about it.
namespace opkit::audit {

/// A flag whose value is a secret itself, and not its file or name.
struct SecretFlag {
  std::string name;
  bool joined = false;      ///< By `=`.
  bool after_user = false;  ///< The value is `user:password`.

  [[nodiscard]] Strings given(const std::string& secret) const;
};

std::vector<SecretFlag> secret_flags_in(std::string_view help);

/// Environment variables that hold a secret.
Strings secret_variables_in(std::string_view help);

/// Those listed below a heading such as "Commands:", or in braces as argparse does.
Strings subcommands_in(std::string_view help);

/// Whether it shows a whole call, beside the usage line. `program` is the name that such a call starts with.
bool has_example(std::string_view help, std::string_view program);

}  // namespace opkit::audit
