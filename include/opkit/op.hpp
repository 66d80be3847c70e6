#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "opkit/json.hpp"
#include "opkit/outcome.hpp"

namespace opkit {

using Duration = std::chrono::milliseconds;

enum class ArgumentType : std::uint8_t { string, integer, number, boolean, path, object };

/// Some of the words that a list argument takes, where those are a program's own command line.
struct WordRule {
  std::vector<std::string> commands;  ///< Such as `pr list`. Without any, the rule adds to every command.
  std::vector<std::string> flags;     ///< Such as `-q --quiet` or `-L --limit=[0-9]+`.
  std::vector<std::string> operands;  ///< A pattern for each position. `...` repeats the one before it.
  std::string except;                 ///< A pattern that no value or operand may contain.
  bool abbreviated = false;           ///< The start of a long flag stands for it, as in git.
  bool approval = false;              ///< What only such rules allow makes the call destructive.
};

struct Argument {
  std::string name;
  std::string description;
  ArgumentType type = ArgumentType::string;
  Json default_value;  ///< Null where there is none, as are `min` and `max`.
  bool optional = false;
  bool list = false;
  std::vector<Json> choices;
  std::string pattern;  ///< RE2 syntax; must match the whole value.
  Json min;
  Json max;
  std::optional<std::size_t> max_length;  ///< In characters.
  std::string flag;                       ///< What a true boolean expands to.
  bool allow_dash = false;
  std::vector<WordRule> allow;   ///< If there are any, a word that none allows is refused.
  std::vector<Argument> fields;  ///< Of an object.
  bool map = false;              ///< It takes an object with any keys. The rest describes each of its values.

  [[nodiscard]] bool required() const {
    return !optional && default_value.is_null() && type != ArgumentType::boolean;
  }
};

enum class Effect : std::uint8_t { read, write, destructive };

/// What an op may touch. Paths are absolute, relative to the workspace, or start with `~/`.
struct Grants {
  Effect effect = Effect::read;
  std::vector<std::string> write;  ///< Empty means the workspace, unless the effect is `read`.
  std::vector<std::string> read;
  bool network = false;            ///< Any host.
  std::vector<std::string> hosts;  ///< Only these hosts.
  std::vector<std::string> sockets;
  std::vector<std::string> pass_env;
  std::vector<std::string> secrets;
  bool sandbox = true;
  bool shared = false;                 ///< It runs in the workspace's shared sandbox, not in a fresh one.
  std::vector<std::uint16_t> publish;  ///< Ports of its loopback that are offered on the host's.
};

/// Unset limits take defaults that lie above real builds.
struct Limits {
  std::optional<std::uint64_t> memory;  ///< Bytes, all processes together.
  std::optional<std::uint64_t> processes;
  std::optional<std::uint64_t> temp;  ///< Bytes in the private temporary folder.
};

enum class OutputFormat : std::uint8_t { text, json, jsonl, image };

/// What an op that runs git may do with the remotes that existed when it was trusted.
enum class RemoteAccess : std::uint8_t { none, see, reach };

/// Help text, skill text and a test at once.
struct Example {
  std::string description;
  Json args = Json::object();
  Json expect = Json::object();  ///< The manifest's other keys, such as `outcome` and `stdout`.
};

/// A picture for a model: the bytes of a PNG, JPEG, GIF or WebP file.
struct Image {
  std::string bytes;
};

/// What a function returns: data, or a named outcome.
struct Reply {
  Outcome outcome = Outcome::ok;
  Json data;
  std::string text;  ///< The same answer for a person.
  std::string message;
  std::string hint;
  std::optional<Image> image{};
};

/// Gets validated arguments with their defaults filled in. May run on several threads at once.
using Handler = std::function<Reply(const Json& arguments, std::stop_token stop)>;

/// Templates for argv elements that appear, repeat or vanish together.
using RunGroup = std::vector<std::string>;

inline constexpr std::size_t default_max_output = 8192;

/// One named operation: a program (`run`) or a function (`handler`).
struct Op {
  std::string name;
  std::string description;
  std::vector<Argument> arguments;
  std::vector<RunGroup> run;
  std::vector<std::string> also_named;  ///< Other names of the program, tried where it is not on PATH.
  Handler handler;
  Grants grants;
  Limits limits;
  std::map<std::string, std::string> env;
  std::optional<std::string> stdin_template;
  std::string cwd;
  std::optional<Duration> timeout;  ///< Unset: 2 minutes, or an hour for jobs and checks.
  std::size_t max_output = default_max_output;
  OutputFormat output = OutputFormat::text;
  Json output_schema;  ///< The JSON Schema of a success's data. Null where there is none.
  std::map<int, Outcome> exit;
  std::string must_print;      ///< An RE2 pattern. A program that prints no line with a match has failed.
  std::string must_not_print;  ///< One that prints a line with a match of this has failed.
  bool check = false;
  std::vector<std::string> needs;  ///< Ops that `opkit check` runs first.
  std::vector<Example> examples;
  std::string stands_for;  ///< The command, such as `git push`, that calls this op in `opkit shell`.
  RemoteAccess remotes = RemoteAccess::none;
  std::string origin;     ///< Where it is defined, such as `opkit.toml:4`.
  bool editable = false;  ///< It is defined in a file that confined commands can change.
};

/// A named set of ops, in declared order.
struct Catalog {
  std::string name;
  std::string description;
  std::vector<Op> ops;
  std::string guide{};                  ///< The author's own text for the skill.
  std::vector<std::string> triggers{};  ///< Words that should make an agent load the skill.

  /// An unknown name is `invalid`, with the nearest known one as the hint.
  [[nodiscard]] Result<const Op*> find(std::string_view op_name) const;
};

}  // namespace opkit
