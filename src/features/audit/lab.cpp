#include "features/audit/lab.hpp"

#include "call/pipeline.hpp"
#include "core/base/digest.hpp"
#include "core/base/paths.hpp"
#include "core/base/side_by_side.hpp"
#include "sandbox/policy/environment.hpp"

namespace opkit::audit {
namespace {

constexpr std::size_t most_kept_output = 16 * mib;
constexpr std::size_t calls_at_once = 8;  // Most of their time is spent asleep.

End end_of(const CallResult& result, Duration deadline) {
  if (result.outcome == Outcome::timeout) return result.duration < deadline ? End::waiting : End::busy;
  if (result.outcome == Outcome::cancelled) return End::flooded;
  return result.signal ? End::signalled : End::exited;
}

}  // namespace

std::string Observation::ending() const {
  switch (end) {
    case End::exited: return fmt::format("exit {}", code);
    case End::signalled: return fmt::format("killed by signal {}", code);
    case End::waiting: return "still waiting after " + format_duration(duration);
    case End::busy: return "still running after " + format_duration(duration);
    case End::flooded: return "stopped after printing " + format_size(out.size() + err.size());
    case End::not_run: break;
  }
  return "not run";
}

std::string Observation::summary() const {
  const auto start = [](std::string_view text) { return text.empty() ? "empty" : in_quotes(trim(text)); };
  return fmt::format("{}, stdout {}, stderr {}", ending(), start(out), start(err));
}

std::string_view Observation::setting() const {
  switch (wiring) {
    case Wiring::silent_input: return "with an open, silent stdin";
    case Wiring::closed_output: return "with stdout closed by its reader";
    case Wiring::terminal: return "at a terminal";
    case Wiring::pipes: break;
  }
  return "without a terminal";
}

Verdict Observation::passes(std::string seen) const { return {{}, Status::pass, argv, std::move(seen), {}}; }

Verdict Observation::fails(std::string seen, std::string fix) const {
  return {{}, Status::fail, argv, std::move(seen), std::move(fix)};
}

Verdict Observation::settles_nothing(std::string seen, std::string fix) const {
  return {{}, Status::untested, argv, std::move(seen), std::move(fix)};
}

Lab::Lab(const Context& caller, const Subject& audited, std::stop_token stop)
    : subject(audited),
      secret(random_id(24)),
      secret_variables(audited.cases.secrets),
      context_(caller),
      stop_(std::move(stop)),
      command_(audited.command),
      readable_(audited.read) {
  context_.keeps_records = false;
}

Result<void> Lab::open() {
  auto folder = TempFolder::make("opkit-audit-");
  if (!folder) return fail(folder.error());
  folder_ = std::move(*folder);
  // A room is never the workspace: there a call could not write a manifest or git data of its own.
  if (!locate_command()) context_.start = context_.workspace = stand_ins();
  readable_.push_back(stand_ins());
  const auto stand_in = [&](const char* name, std::string_view sign, const char* then) {
    return replace_file(stand_ins() + "/" + name, fmt::format("#!/bin/sh\necho '{}'\n{}\n", sign, then),
                        0700);
  };
  return stand_in("pager", pager_sign, "exec cat \"$@\"").and_then([&] {
    return stand_in("editor", editor_sign, "exit 1");
  });
}

// Calls start elsewhere, so the files that the command names get their full paths. One in the workspace
// may need its neighbours, and sees them as any reading op does: with the secret files hidden.
bool Lab::locate_command() {
  bool needs_workspace = false;
  const bool is_project =
      !is_within(context_.home, context_.workspace) && !is_within(folder_.path(), context_.workspace);
  const auto make_readable = [&](const std::string& path) {
    const bool inside = is_project && is_within(path, context_.workspace);
    needs_workspace |= inside;
    if (!inside || !is_within(real_path(path).value_or(path), context_.workspace)) readable_.push_back(path);
  };
  for (auto& word : command_) {
    const std::string path = normal_path(join_path(context_.start, word));
    if (&word == command_.data() && !contains(word, "/")) {
      const auto program = find_program(word, context_.start, join(search_path(context_), ":"));
      needs_workspace |=
          is_project && program && is_within(real_path(*program).value_or("/"), context_.workspace);
      needs_workspace |= is_project && program && is_within(*program, context_.workspace);
    } else if (const auto status = status_of(path); status && S_ISREG(status->st_mode)) {
      // A bare word, such as `test`, is a subcommand even where a file has its name, unless it is a script.
      if (word.find_first_of("./") == std::string::npos &&
          !read_file(path, mib).value_or("").starts_with("#!"))
        continue;
      make_readable(word = path);
    }
  }
  for (const auto& path : subject.read) needs_workspace |= is_project && is_within(path, context_.workspace);
  return needs_workspace;
}

std::string Lab::new_room(const Files& files) {
  std::string room = fmt::format("{}/{}", folder_.path(), ++rooms_);
  for (const char* name : {"/work", "/home"})
    make_folders(room + name).map_error([&](Error error) { abandon(std::move(error)); });
  for (const auto& [name, content] : files)
    replace_file(join_path(room + "/work", name), content).map_error([&](Error error) {
      abandon(std::move(error));
    });
  return room;
}

Op Lab::op_for(const std::string& room) const {
  Op op{.name = "audit", .grants = {.effect = Effect::write, .write = {room + '/'}, .read = readable_}};
  op.timeout = deadline();
  op.env = {{"HOME", room + "/home"},
            {"TERM", "xterm-256color"},
            {"PAGER", stand_ins() + "/pager"},
            {"EDITOR", stand_ins() + "/editor"}};
  // These toolchains find themselves through the home folder.
  for (const auto& [name, folder] : {std::pair{"RUSTUP_HOME", "/.rustup"}, {"PYTHONUSERBASE", "/.local"}}) {
    if (context_.variable(name).empty() && !context_.home.empty()) op.env[name] = context_.home + folder;
  }
  for (const auto& name : secret_variables) op.env[name] = secret;
  return op;
}

Observation Lab::call(const std::string& room, const Strings& args, Wiring wiring,
                      const std::optional<std::string>& input) {
  Observation seen{.argv = subject.command, .wiring = wiring};
  seen.argv.insert(seen.argv.end(), args.begin(), args.end());
  if (!health()) return seen;
  const CallSettings options{.surface = "audit",
                             .stop = stop_,
                             .on_output =
                                 [&](Stream stream, std::string_view bytes) {
                                   (stream == Stream::out ? seen.out : seen.err) += bytes;
                                   return seen.out.size() + seen.err.size() <= most_kept_output;
                                 },
                             .idle_timeout = subject.patience,
                             .idle_only_asleep = true,
                             .wiring = wiring,
                             // These variables would hide the very behaviour that the audit looks for.
                             .unset_env = {"NO_COLOR", "GIT_PAGER", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR",
                                           "GIT_TERMINAL_PROMPT", "PYTHONUNBUFFERED"}};
  Request request{std::make_shared<Op>(op_for(room)), {}, command_};
  request.literal_argv->insert(request.literal_argv->end(), args.begin(), args.end());
  auto authorised = authorise_call(context_, request, options);
  if (authorised) {
    authorised->plan.cwd = room + "/work";
    authorised->plan.input = input;
  }
  const CallResult result =
      authorised ? perform_call(context_, *authorised, options, random_id()) : authorised.error();
  if (traits(result.outcome).refusal) {
    abandon({result.outcome, result.message, result.hint});
    return seen;
  }
  seen.end = end_of(result, deadline());
  seen.code = result.signal.value_or(result.exit_code.value_or(0));
  seen.duration = result.duration;
  if (seen.shows(secret)) {
    const std::scoped_lock lock(mutex_);
    if (!leak || seen.argv < leak->argv) leak = seen;
  }
  return seen;
}

void Lab::run_all(const std::vector<std::function<void()>>& tasks) {
  side_by_side(tasks.size(), calls_at_once, [&](std::size_t at) {
    try {
      tasks[at]();
    } catch (const std::exception& fault) {
      abandon({Outcome::internal, fault.what()});
    }
  });
}

void Lab::abandon(Error error) {
  const std::scoped_lock lock(mutex_);
  if (!fault_) fault_ = std::move(error);
}

Result<void> Lab::health() {
  if (stop_.stop_requested()) return fail(Outcome::cancelled, "the audit was cancelled");
  const std::scoped_lock lock(mutex_);
  return fault_ ? fail(*fault_) : Result<void>();
}

Duration Lab::deadline() const { return std::max<Duration>(std::chrono::seconds(20), subject.patience * 5); }

}  // namespace opkit::audit
