#include "surfaces/cli/model_commands.hpp"

#include <algorithm>

#include "call/toolbox.hpp"
#include "core/base/columns.hpp"
#include "core/base/json.hpp"
#include "surfaces/cli/calls.hpp"
#include "surfaces/cli/dispatch.hpp"
#include "surfaces/cli/help.hpp"
#include "surfaces/cli/op_arguments.hpp"

namespace opkit::cli {
namespace {

bool is_offered(std::string_view name) { return std::ranges::count(eval::offered_commands, name) > 0; }

std::string offered_help() {
  Rows rows;
  for (const auto& entry : command_table()) {
    if (is_offered(entry.name)) rows.push_back({std::string(entry.name), std::string(entry.summary)});
  }
  return "Usage: opkit COMMAND [FLAGS]\n" + section("Commands", std::move(rows));
}

// A line is read to its end before any of it takes effect, since -C and `--args -` act while they are read.
class ModelLine {
 public:
  ModelLine(const Toolbox& toolbox, const Strings& words) : invocation_({}, toolbox) {
    CommandLine& line = invocation_.line;
    line.operands = words;
    read_flags(line, common_flags(), FlagsEnd::at_first_operand);
    whole_ = line;
    if (line.operands.empty()) return;
    invocation_.subject = take_operand(line);
    if (invocation_.subject == "job") read_flags(line, common_flags(), FlagsEnd::at_first_operand);
    // It is never run, but it is an attempt at its op.
    starts_job_ = invocation_.subject == "job" && !line.operands.empty() && take_operand(line) == "start";
    if (starts_job_ || is_offered(invocation_.subject)) {
      entry_ = find_command(starts_job_ ? "job start" : invocation_.subject).value_or(nullptr);
      invocation_.command = entry_->make();
      read_ahead();
    }
  }

  [[nodiscard]] std::optional<eval::Intent> intent() const {
    if (invocation_.subject.empty() || whole_.has("--help")) return std::nullopt;
    if (entry_ == nullptr)
      return eval::Intent{.name = invocation_.subject, .garbled = whole_.error.has_value()};
    if (op_name_.empty()) return std::nullopt;
    const Json arguments = op_ && !reads_input() ? op_arguments(*op_, whole_).value_or(Json()) : Json();
    return eval::Intent{op_name_, arguments, whole_.has("--dry-run") || whole_.has("--preview"), starts_job_,
                        whole_.error.has_value()};
  }

  CallResult run(const eval::CallOp& call, const CallSettings& options) {
    auto report = refuse_reach().and_then([&] { return carry_out(call, options); });
    if (!report) return refuse_call(*invocation_.toolbox(), invocation_.subject, report.error(), options);
    CallResult& result = report->result;
    if (result.op.empty()) result.op = invocation_.subject;
    if (whole_.has("--json"))
      return {.id = result.id,
              .op = result.op,
              .outcome = result.outcome,
              .stdout_text = dump_json(result.to_json())};
    if (!report->text.empty()) result.stdout_text = printable(report->text);
    return std::move(result);
  }

 private:
  static std::string take_operand(CommandLine& line) {
    std::string first = std::move(line.operands.front());
    line.operands.erase(line.operands.begin());
    return first;
  }

  void read_ahead() {
    Flags flags = invocation_.command.flags + common_flags();
    if (invocation_.command.operands == Operands::op)
      read_flags(invocation_.line, flags, FlagsEnd::at_first_operand);
    whole_ = invocation_.line;
    if (invocation_.command.operands == Operands::op && !whole_.operands.empty()) {
      op_name_ = take_operand(whole_);
      const auto catalog = invocation_.catalog();
      if (const auto op = catalog ? (*catalog)->find(op_name_) : fail(catalog.error())) op_ = {*catalog, *op};
      if (op_) flags = op_flags(*op_) + flags;
    }
    read_flags(whole_, flags, FlagsEnd::at_separator);
  }

  [[nodiscard]] bool reads_input() const { return whole_.value("--args") == "-"; }

  [[nodiscard]] Result<void> refuse_reach() const {
    const bool helps = invocation_.subject == "help" && !whole_.operands.empty();
    const std::string& name = helps ? whole_.operands.front() : invocation_.subject;
    if (!name.empty() && !is_offered(name)) {
      return fail(find_command(name) ? Outcome::denied : Outcome::invalid,
                  fmt::format("there is no command {} here", in_quotes(name)),
                  "the commands are help, list, describe, run and output");
    }
    for (const char* flag : {"--yes", "-C"}) {
      if (whole_.has(flag)) return fail(Outcome::denied, fmt::format("only the user can give {}", flag));
    }
    if (reads_input())
      return fail(Outcome::invalid, "there is no standard input here", "give the JSON after --args");
    return {};
  }

  Result<Report> carry_out(const eval::CallOp& call, const CallSettings& options) {
    if (entry_ == nullptr || (entry_->name == "help" && whole_.operands.empty()))
      return whole_.error ? Result<Report>(fail(*whole_.error)) : help_report(offered_help());
    if (!op_name_.empty()) return call_op_of_line(call, options);
    // Plain mode would write to this process's stdout.
    if (entry_->name == "output" && !whole_.has("--json") && !whole_.has("--brief"))
      invocation_.line.flags["--brief"] = {"true"};
    return invoke_command(invocation_, *entry_);
  }

  Result<Report> call_op_of_line(const eval::CallOp& call, CallSettings options) {
    if (invocation_.line.error) return fail(*invocation_.line.error);
    const auto asked = read_op_call(invocation_);
    if (!asked) return fail(asked.error());
    if (asked->help) return help_report(*asked->help);
    const auto mode = call_mode(invocation_.line);
    if (!mode) return fail(mode.error());
    options.mode = *mode;
    return Report{.result = call(asked->op, asked->arguments, options)};
  }

  Invocation invocation_;
  CommandLine whole_;
  const CommandEntry* entry_ = nullptr;
  bool starts_job_ = false;
  std::string op_name_;
  std::shared_ptr<const Op> op_;
};

}  // namespace

eval::CommandLines model_command_lines(const Toolbox& toolbox) {
  return {
      .read = [toolbox](const Strings& words) { return ModelLine(toolbox, words).intent(); },
      .run = [toolbox](const Strings& words, const eval::CallOp& call,
                       const CallSettings& options) { return ModelLine(toolbox, words).run(call, options); }};
}

}  // namespace opkit::cli
