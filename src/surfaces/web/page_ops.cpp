#include "call/plan.hpp"
#include "call/toolbox.hpp"
#include "core/base/json.hpp"
#include "core/base/paths.hpp"
#include "core/op/arguments.hpp"
#include "core/op/definition.hpp"
#include "core/op/schema.hpp"
#include "core/op/words.hpp"
#include "sandbox/policy/trust.hpp"
#include "surfaces/web/page_questions.hpp"

namespace opkit::web {
namespace {

Json grants_in_words(const Grants& grants) {
  Json words = Json::object();
  const auto put = [&](const char* kind, const Strings& values) {
    if (!values.empty()) words[kind] = join(values, ", ");
  };
  if (!grants.sandbox) words["unconfined"] = "runs outside the sandbox";
  if (grants.effect != Effect::read)
    put("writes", grants.write.empty() ? Strings{"the workspace"} : grants.write);
  put("reads", grants.read);
  put("network", grants.network ? Strings{"any host"} : grants.hosts);
  put("sockets", grants.sockets);
  put("variables", grants.pass_env);
  put("secrets", grants.secrets);
  return words;
}

Json op_heading(const Op& op, std::size_t longest_description) {
  return {{"name", op.name},
          {"description", utf8_head(op.description, longest_description)},
          {"effect", name_of(op.grants.effect)},
          {"grants", grants_in_words(op.grants)}};
}

// Values are text both ways, since a browser's numbers would round a large integer.
Json form_field(const Argument& argument) {
  const auto as_text = [](const Json& value) { return value.is_string() ? value : Json(dump_json(value)); };
  Json field{{"name", argument.name},
             {"type", name_of(argument.type)},
             {"description", argument.description},
             {"limits", limits_in_words(argument)},
             {"required", argument.required()},
             {"optional", argument.optional},
             {"list", argument.list},
             {"choices", Json::array()}};
  if (!argument.default_value.is_null()) field["default"] = as_text(argument.default_value);
  for (const auto& choice : argument.choices) field["choices"].push_back(as_text(choice));
  return field;
}

Result<std::shared_ptr<const Op>> op_in_question(const Question& question) {
  return op_request(question.toolbox, text_member(question.given, "op"), {}).map([](const auto& request) {
    return request.op;
  });
}

}  // namespace

Result<Json> list_ops(const Question& question) {
  constexpr std::size_t longest_in_list = 300;
  const auto catalog = question.toolbox.catalog();
  if (!catalog) return fail(catalog.error());
  const std::string& workspace = context_of(question.toolbox).workspace;
  Json answer{{"name", (*catalog)->name.empty() ? std::string(opkit::name_of(workspace)) : (*catalog)->name},
              {"workspace", workspace},
              {"ops", Json::array()}};
  for (const Op& op : (*catalog)->ops) answer["ops"].push_back(op_heading(op, longest_in_list));
  if (const auto fault = question.toolbox.manifest_fault()) answer["fault"] = fault->message;
  return answer;
}

Result<Json> describe_op(const Question& question) {
  return op_in_question(question).map([&](const std::shared_ptr<const Op>& op) {
    Json answer = op_heading(*op, op->description.size());
    answer["origin"] = op->origin;
    answer["is_function"] = static_cast<bool>(op->handler);
    const auto review = review_trust(context_of(question.toolbox), *op);
    answer["needs_trust"] = review && is_missing(review->trust);
    answer["fields"] = Json::array();
    for (const auto& argument : op->arguments) answer["fields"].push_back(form_field(argument));
    return answer;
  });
}

Result<Json> review_form(const Question& question) {
  const Json& arguments = member(question.given, "arguments");
  if (!arguments.is_object()) return fail(Outcome::invalid, "arguments must be an object");
  return op_in_question(question).map([&](const std::shared_ptr<const Op>& op) {
    Json errors = Json::object();
    // One at a time, since validation stops at the first fault.
    for (const auto& argument : op->arguments) {
      const auto valid = validate({.name = op->name, .arguments = {argument}},
                                  {{argument.name, member(arguments, argument.name)}},
                                  [](const std::string& path) { return Result<std::string>(path); });
      if (!valid) errors[argument.name] = valid.error().message;
    }
    return Json{{"command", "opkit run " + shell_words(op_words(*op, arguments))},
                {"errors", std::move(errors)}};
  });
}

}  // namespace opkit::web
