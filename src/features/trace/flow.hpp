#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace opkit::trace {

/// What shows that a command of a script was run, from the least to the most demanding.
enum class Proof : std::uint8_t {
  none_needed,
  no_cd_failed,
  script_succeeded,
  impossible,  ///< As after `||`, or in the body of an `if`.
};

/// Follows a script's commands, operators and reserved words in their order. In doubt it asks for more proof.
class Flow {
 public:
  /// Other words are passed over.
  void add_syntax(std::string_view word);
  void add_command(std::string_view program, std::string_view first_argument);

  /// One for each command.
  [[nodiscard]] std::vector<Proof> proofs() const;

 private:
  struct Block {
    Proof outside;
    Proof inside;
    bool is_subshell = false;
  };
  struct Command {
    Proof by_branch;
    Proof by_exit;
  };

  std::vector<Block> blocks_;
  std::vector<Command> commands_;
  Proof next_ = Proof::none_needed;
  Proof after_exit_ = Proof::none_needed;
  std::size_t deciding_from_ = 0;  ///< The script's status says nothing about earlier commands.
  bool after_cd_ = false;
  bool list_ended_ = false;
  bool awaits_command_ = false;
  bool block_ended_ = false;
};

}  // namespace opkit::trace
