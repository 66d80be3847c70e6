#include "surfaces/cli/inside.hpp"

#include <algorithm>
#include <array>
#include <filesystem>

#include "call/toolbox.hpp"
#include "core/base/digest.hpp"
#include "core/base/paths.hpp"
#include "core/base/scanning.hpp"
#include "core/op/words.hpp"
#include "core/store/open_page.hpp"
#include "features/builtins/builtin.hpp"
#include "features/shell/inner_link.hpp"
#include "surfaces/cli/console.hpp"
#include "surfaces/cli/stand_in.hpp"
#include "surfaces/web/approvals.hpp"

namespace opkit::cli {
namespace {

// An agent gets the built-ins that MCP offers it, and beside them only what gives no more than its shell has.
// `lint` and `test` are left out, as they read the workspace's files with the user's rights.
constexpr auto guests_commands = std::to_array<std::string_view>(
    {"run", "exec", "shell", "list", "describe", "help", "manual", "job start", "job wait"});
constexpr auto guests_flags = std::to_array<std::string_view>(
    {"--help", "--version", "-C", "--json", "--brief", "--args", "--dry-run", "--preview", "-c",
     "--read-only", "--fresh", "--timeout", "--idle-timeout", "--max-output", "--key", "--follow",
     "--markdown", "--window"});

// The flags of `exec` that `opkit allow` keeps, with its names for them.
constexpr auto keepable_flags =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"--read", "--read"},
                                                                  {"--write", "--write"},
                                                                  {"--allow-host", "--host"},
                                                                  {"--publish", "--publish"},
                                                                  {"--socket", "--socket"},
                                                                  {"--pass-env", "--pass-env"}});

bool is_offered_over_mcp(const BuiltinRow* row) {
  return row != nullptr && row->audience >= Audience::agents;
}

bool is_guests_flag(const Command& command, const std::string& flag) {
  if (std::ranges::count(guests_flags, flag) > 0) return true;
  return is_offered_over_mcp(command.builtin) &&
         std::ranges::any_of(command.builtin->make().tool().arguments,
                             [&](const Argument& argument) { return flag_name_of(argument) == flag; });
}

std::string from_anywhere(const CommandLine& line, const std::string& path) {
  return path.starts_with("~/") ? path : normal_path(join_path(line.guest->folder, path));
}

std::string what_to_ask_for(const CommandLine& line, const std::string& flag) {
  if (flag == "--yes") {
    return "leave it out, and the call waits for the user on the page of `opkit serve`; or ask the user to "
           "run this command in a terminal of their own";
  }
  Strings words{"opkit", "allow"};
  for (const auto& [own, kept] : keepable_flags) {
    for (const auto& value : line.values(own)) {
      const bool is_path = is_one_of(own, {"--read", "--write", "--socket"});
      words.insert(words.end(), {std::string(kept), is_path ? from_anywhere(line, value) : value});
    }
  }
  if (std::ranges::count(keepable_flags, flag, &std::pair<std::string_view, std::string_view>::first) > 0)
    return fmt::format("ask the user to run `{}`, and then leave the flag out", shell_words(words));
  if (flag == "--network") return "ask the user to run `opkit allow --host HOST` for each host that you need";
  if (flag == "--secret")
    return "ask the user to declare an op with that secret, and call it with `opkit run`";
  return "leave it out, or ask the user to run this command in a terminal of their own";
}

// The operands of `allow` and `trust` say what is wanted. Others may hold a secret.
std::string ask_to_run(const Invocation& invocation) {
  const CommandLine& line = invocation.line;
  Strings words;
  if (is_one_of(invocation.command_name, {"allow", "trust", "install", "uninstall"})) {
    words = line.operands;
    for (const auto& flag : invocation.command.flags) {
      for (const auto& value : flag.name != "--yes" ? line.values(flag.name) : Strings()) {
        words.push_back(flag.name);
        if (!flag.value.empty()) words.push_back(flag.value == "PATH" ? from_anywhere(line, value) : value);
      }
    }
  }
  return fmt::format("ask the user to run `{}` in a terminal of their own",
                     trim(fmt::format("opkit {} {}", invocation.command_name, shell_words(words))));
}

// Nothing outside the workspace is looked at, so the answer tells nothing about what is there.
std::optional<std::string> folder_in(const std::string& workspace, const std::string& named) {
  const std::string path = normal_path(named);
  auto real = path.starts_with('/') && is_within(path, workspace) ? real_path(path) : std::nullopt;
  return real && is_within(*real, workspace) && is_folder(*real) ? real : std::nullopt;
}

int conclude_with(const Error& error, const Strings& words) {
  Invocation invocation;
  invocation.line.operands = words;
  read_flags(invocation.line, common_flags(), FlagsEnd::at_separator);
  return conclude(invocation, [&](Invocation&) { return fail(error); });
}

}  // namespace

std::optional<int> run_as_client(const Strings& words) {
  const auto door = shell::find_door();
  if (!door || words.empty()) return std::nullopt;
  std::error_code removed;
  const shell::InnerCommand command{std::string(name_of(words.front())),
                                    std::filesystem::current_path(removed).string(),
                                    {words.begin() + 1, words.end()}};
  const auto code = door->and_then([&](const Fd& opened) { return shell::send_command(opened, command); });
  return code ? *code : conclude_with(code.error(), command.arguments);
}

int attend_client() {
  const auto visit = shell::attend();
  if (!visit) return conclude_with(visit.error(), {});
  const auto toolbox = open_pinned(visit->workspace, visit->workspace);
  if (!toolbox) return conclude_with(toolbox.error(), visit->command.arguments);
  Guest guest{context_of(*toolbox), visit->call_id, visit->command.folder};
  Invocation invocation({}, *toolbox);
  invocation.line.guest = &guest;
  invocation.line.operands = visit->command.arguments;
  if (const auto code = attend_stand_in(invocation, visit->command.name)) return *code;
  return run_invocation(invocation);
}

Result<void> admit_guest(const Invocation& invocation) {
  const CommandLine& line = invocation.line;
  if (line.guest == nullptr) return {};
  const Command& command = invocation.command;
  if (std::ranges::count(guests_commands, invocation.command_name) == 0 &&
      !is_offered_over_mcp(command.builtin)) {
    return fail(Outcome::denied,
                fmt::format("`opkit {}` is for the user, and this shell has an agent's rights",
                            invocation.command_name),
                ask_to_run(invocation));
  }
  for (const auto& [flag, values] : line.flags) {
    if (is_guests_flag(command, flag)) continue;
    return fail(Outcome::denied, flag + " is for the user, and this shell has an agent's rights",
                what_to_ask_for(line, flag));
  }
  return {};
}

Result<void> enter_guests_folder(Invocation& invocation) {
  Guest& guest = *invocation.line.guest;
  const std::string& workspace = guest.context.workspace;
  const auto chosen = invocation.line.value("-C");
  if (chosen) guest.folder = join_path(guest.folder, *chosen);
  const auto start = folder_in(workspace, guest.folder);
  if (chosen && !start) {
    return fail(Outcome::denied,
                fmt::format("-C: {} is no folder of this shell's workspace", in_quotes(*chosen)),
                "give one inside " + workspace);
  }
  guest.is_elsewhere = !start;
  if (invocation.command_name == "shell" && !start) return require_folder_in_workspace(invocation.line);
  return open_pinned(start.value_or(workspace), workspace).map([&](const Toolbox& toolbox) {
    invocation.use(toolbox);
  });
}

Result<void> require_folder_in_workspace(const CommandLine& line) {
  if (line.guest == nullptr || !line.guest->is_elsewhere) return {};
  return fail(Outcome::denied, "this command counts from the current folder, which is not in the workspace",
              "add " + shell_words({"-C", line.guest->context.workspace}));
}

Verdict approve_for_guest(const Guest& guest, const CallPlan& plan) {
  // Less than any host lets a command take.
  constexpr std::chrono::seconds patience{45};
  if (!page_is_open(guest.context)) {
    say("opkit: no page is open to approve this call; the user opens one with `opkit serve`\n");
    return Verdict::unasked;
  }
  say("opkit: waiting for the user's approval on the page\n");
  return web::await_approval(guest.context, {random_id(), "shell", patience}, plan.to_json(),
                             stop_on_signals());
}

}  // namespace opkit::cli
