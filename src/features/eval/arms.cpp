#include "features/eval/arms.hpp"

#include <yaml-cpp/yaml.h>

#include "call/toolbox.hpp"
#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/base/paths.hpp"
#include "core/op/arguments.hpp"
#include "features/skill/folder.hpp"

namespace opkit::eval {
namespace {

constexpr std::size_t max_skill_files = 1000;

Result<OfferedSkill> offer_skill(std::map<std::string, std::string> files) {
  const auto refuse = [](std::string_view why) {
    return fail(Outcome::bad_config, fmt::format("the skill's {} {}", skill::main_file, why),
                "start it with a name and a description between lines of ---");
  };
  const auto main = files.find(std::string(skill::main_file));
  if (main == files.end()) return refuse("is missing");
  const auto end = main->second.starts_with("---") ? main->second.find("\n---") : std::string::npos;
  if (end == std::string::npos) return refuse("has no front matter");
  try {
    const YAML::Node fields = YAML::Load(main->second.substr(0, end));
    return OfferedSkill{fields["name"].as<std::string>(), fields["description"].as<std::string>(),
                        std::move(files)};
  } catch (const YAML::Exception&) {
    return refuse("has no readable name and description");
  }
}

// Links and hidden files are left out: all of this may be sent to the model.
void add_skill_files(const std::string& folder, const std::string& prefix,
                     std::map<std::string, std::string>& files) {
  for (const auto& entry : readable_entries(folder)) {
    if (entry.name.starts_with('.') || files.size() > max_skill_files) continue;
    const std::string path = join_path(folder, entry.name);
    if (entry.type == EntryType::folder) add_skill_files(path, prefix + entry.name + '/', files);
    if (entry.type != EntryType::file) continue;
    if (auto text = skill::read_text(path); text && is_utf8(*text))
      files[prefix + entry.name] = std::move(*text);
  }
}

Op command_definition() {
  return {.name = std::string(command_tool),
          .description =
              "Run one opkit command line, such as `opkit list`. The commands are help, list, describe, "
              "run and output. There is no shell.",
          .arguments = {{.name = "command", .description = "The command line"}},
          .grants = {.effect = Effect::write}};
}

Op skill_definition() {
  return {.name = std::string(skill_tool),
          .description = "Load the instructions of a skill whose description fits the task.",
          .arguments = {
              {.name = "name", .description = "The skill's name"},
              {.name = "file", .description = "A file that the instructions refer to", .optional = true}}};
}

Result<CallResult> load_skill(const OfferedSkill& offered, const Json& arguments) {
  if (text_member(arguments, "name") != offered.name)
    return fail(Outcome::not_found, "there is no such skill", "the one skill is " + offered.name);
  const std::string& asked = text_member(arguments, "file");
  const auto file = offered.files.find(asked.empty() ? std::string(skill::main_file) : asked);
  if (file == offered.files.end())
    return fail(Outcome::not_found, "the skill has no file " + in_quotes(asked));
  return CallResult{
      .op = std::string(skill_tool), .stdout_text = file->second, .stdout_bytes = file->second.size()};
}

CallResult call_cli_tool(const Equipment& equipment, const CallOp& call, std::string_view name,
                         const Json& given, const CallOptions& asked) {
  CallSettings options = settings_for(asked, "eval");
  const bool loads = name == skill_tool;
  auto result =
      validate(loads ? skill_definition() : command_definition(), given, {})
          .and_then([&](const Arguments& valid) {
            if (loads) return load_skill(equipment.skill, valid.values());
            return command_words(text_member(valid.values(), "command")).map([&](const Strings& words) {
              return equipment.lines.run(words, call, options);
            });
          });
  return result ? std::move(*result) : refuse_call(equipment.toolbox, name, result.error(), options);
}

Result<ArmSetup> set_up_native(const Toolbox& toolbox, const CallOp& call) {
  return agent_tools(toolbox).map([&](AgentTools tools) {
    tools.call = [call, built_in = tools.call](std::string_view name, const Json& arguments,
                                               const CallOptions& options) {
      if (name == "_output") return built_in(name, arguments, options);
      CallSettings settings = settings_for(options, "eval");
      settings.wording = hint_for_output_tool;
      return call(name, arguments, settings);
    };
    return ArmSetup{std::move(tools)};
  });
}

}  // namespace

Result<OfferedSkill> generated_skill(const Catalog& catalog) {
  return offer_skill(skill::make_skill(catalog).files);
}

Result<OfferedSkill> read_skill(const std::string& folder) {
  if (!is_folder(folder))
    return fail(Outcome::invalid, in_quotes(folder) + " is not a folder", "name the one that holds SKILL.md");
  std::map<std::string, std::string> files;
  add_skill_files(folder, "", files);
  if (files.size() > max_skill_files)
    return fail(Outcome::invalid, fmt::format("the skill has over {} files", max_skill_files));
  return offer_skill(std::move(files));
}

Result<ArmSetup> set_up_arm(std::string_view arm, const Equipment& equipment, const CallOp& call) {
  if (arm == native_arm) return set_up_native(equipment.toolbox, call);
  ArmSetup setup;
  setup.tools = {.definitions = {command_definition()},
                 .call = std::bind_front(call_cli_tool, std::cref(equipment), call),
                 .refuse = [&equipment](std::string_view name, Error error, const CallOptions& options) {
                   return refuse_call(equipment.toolbox, name, std::move(error),
                                      settings_for(options, "eval"));
                 }};
  if (arm == skill_arm) {
    setup.tools.definitions.push_back(skill_definition());
    setup.system = fmt::format("\n\nSkills, which {} loads:\n- {}: {}", skill_tool, equipment.skill.name,
                               equipment.skill.description);
  }
  return setup;
}

}  // namespace opkit::eval
