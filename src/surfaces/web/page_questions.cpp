#include "surfaces/web/page_questions.hpp"

#include "call/plan.hpp"
#include "call/toolbox.hpp"
#include "core/base/digest.hpp"
#include "core/base/json.hpp"
#include "core/base/paths.hpp"
#include "core/op/definition.hpp"
#include "core/op/words.hpp"
#include "features/jobs/answers.hpp"
#include "sandbox/policy/trust.hpp"
#include "surfaces/web/page_activity.hpp"
#include "surfaces/web/page_forms.hpp"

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
  Strings ports;
  for (const auto port : grants.publish) ports.push_back(std::to_string(port));
  put("publishes", ports);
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

Result<std::shared_ptr<const Op>> op_in_question(const Question& question) {
  return question.toolbox.find(text_member(question.given, "op"));
}

constexpr std::size_t rows_per_page = 100;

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
    return Json{
        {"command", context_of(question.toolbox).run_command + ' ' + shell_words(op_words(*op, arguments))},
        {"errors", form_errors(context_of(question.toolbox), *op, arguments)}};
  });
}

Result<Json> list_recent_jobs(const Question& question) {
  return list_jobs(context_of(question.toolbox), rows_per_page).map([](const std::vector<Job>& jobs) {
    Json answer{{"jobs", Json::array()}, {"more", jobs.size() == rows_per_page}};
    for (const Job& job : jobs) {
      answer["jobs"].push_back(table_row(job.summary()));
      answer["jobs"].back()["surface"] = text_member(job.asked, "surface");
    }
    return answer;
  });
}

Result<Json> describe_recent_job(const Question& question) {
  return read_job(context_of(question.toolbox), text_member(question.given, "id")).map([](const Job& job) {
    CallResult status = job_status(job);
    status.data = detailed(job.summary());
    return status.to_json();
  });
}

Result<Json> await_call(const Question& question) {
  constexpr Duration patience{200};
  return await_jobs(context_of(question.toolbox), {text_member(question.given, "id")}, patience,
                    question.stop)
      .map([](const std::vector<Job>& jobs) { return call_progress(jobs.front()); });
}

Json call_progress(const Job& job) {
  Json answer = (job.state == JobState::ended ? job.own_result() : job_status(job)).to_json();
  if (!job.is_over()) answer["job"] = job.id;
  return answer;
}

}  // namespace opkit::web
