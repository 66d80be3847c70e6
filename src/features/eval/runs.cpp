#include "features/eval/runs.hpp"

#include <algorithm>
#include <tuple>

#include "core/base/json.hpp"
#include "core/base/scanning.hpp"

namespace opkit::eval {
namespace {

constexpr int results_version = 1;
// Far above any real figure, and so low that no sum overflows and whole numbers stay exact.
constexpr double largest_figure = 1e15;

tl::unexpected<Error> bad_result(std::string message) {
  return fail(
      Outcome::invalid, std::move(message),
      R"(write one object a line, such as {"arm":"cli","case":"lookup","success":true,"tokens":900})");
}

Result<void> read_figures(const Json& line, RunResult& run) {
  for (const std::string key :
       {"tokens", "input_tokens", "output_tokens", "calls", "duration_ms", "cost_usd"}) {
    const Json& value = member(line, key);
    if (value.is_null()) continue;
    if (!value.is_number() || value < 0 || value > largest_figure)
      return bad_result(key + " must be a number from 0 to 1e15");
    if (!key.ends_with("_tokens")) {
      run.measured[key] = value.get<double>();
    } else if (member(line, "tokens").is_null()) {
      run.measured["tokens"] += value.get<double>();
    }
  }
  return {};
}

std::string name_in(const Json& line, std::string_view key) {
  const Json& value = member(line, key);
  return value.is_number_integer() ? dump_json(value) : text_member(line, key);
}

Result<RunResult> run_from_json(const Json& line) {
  if (const Json& version = member(line, "v"); !version.is_null() && version != results_version)
    return fail(Outcome::invalid, "this version of the format is unknown",
                "read it with the opkit that wrote it");
  RunResult run{.arm = name_in(line, "arm"),
                .case_name = name_in(line, line.contains("case") ? "case" : "task"),
                .infrastructure = member(line, "infrastructure") == true,
                .scripted = member(line, "scripted") == true,
                .tokens_estimated = member(line, "tokens_estimated") == true,
                .needs_skill = member(line, "needs_skill") != false,
                .model = text_member(line, "model"),
                .transcript = text_member(line, "transcript")};
  if (run.arm.empty() || run.case_name.empty()) return bad_result("a result needs an arm and a case");
  for (const std::string key : {"success", "infrastructure", "scripted", "needs_skill", "chose_skill"}) {
    const Json& value = member(line, key);
    if (!value.is_null() && !value.is_boolean()) return bad_result(key + " must be true or false");
  }
  if (const Json& success = member(line, "success"); success.is_boolean())
    run.measured["success"] = success == true ? 1 : 0;
  if (const Json& chosen = member(line, "chose_skill"); chosen.is_boolean()) run.chose_skill = chosen == true;
  if (const Json& loads = member(line, "failed_skill_loads"); loads.is_number_unsigned())
    run.failed_skill_loads = loads.get<std::uint64_t>();
  if (const Json& repeat = member(line, "run"); repeat.is_number_unsigned())
    run.repeat = repeat.get<std::uint64_t>();
  for (const auto& failure : member(line, "failures")) {
    if (failure.is_string()) run.failures.push_back(failure.get<std::string>());
  }
  if (auto read = read_figures(line, run); !read) return fail(read.error());
  if (run.measured.empty() && !run.infrastructure)
    return bad_result("the result has neither success nor any figure");
  return run;
}

}  // namespace

std::optional<double> RunResult::value(std::string_view key) const {
  const auto found = measured.find(key);
  return infrastructure || found == measured.end() ? std::nullopt : std::optional(found->second);
}

std::string_view RunResult::status() const {
  if (infrastructure) return "infrastructure";
  const auto success = value("success");
  if (!success) return "ungraded";
  return *success > 0 ? "pass" : "fail";
}

Json RunResult::to_json() const {
  Json json{{"v", results_version}, {"arm", arm}, {"case", case_name}};
  if (repeat > 0) json["run"] = repeat;
  json["success"] = nullptr;
  for (const auto& metric : metrics) {
    const auto figure = value(metric.key);
    if (!figure) continue;
    const auto whole = static_cast<std::uint64_t>(*figure);
    const Json number = static_cast<double>(whole) == *figure ? Json(whole) : Json(*figure);
    json[std::string(metric.key)] = metric.key == "success" ? Json(*figure > 0) : number;
  }
  json["infrastructure"] = infrastructure;
  json["scripted"] = scripted;
  if (tokens_estimated) json["tokens_estimated"] = true;
  if (chose_skill) json.update({{"needs_skill", needs_skill}, {"chose_skill", *chose_skill}});
  if (failed_skill_loads > 0) json["failed_skill_loads"] = failed_skill_loads;
  json["failures"] = failures;
  if (!model.empty()) json["model"] = model;
  if (!transcript.empty()) json["transcript"] = transcript;
  return json;
}

Result<void> add_results(std::string_view text, std::string_view label, std::vector<RunResult>& runs) {
  std::map<std::tuple<std::string, std::string, std::uint64_t>, std::size_t> places;
  const auto add = [&](RunResult run) -> Result<void> {
    const auto [place, is_new] = places.emplace(std::tuple(run.arm, run.case_name, run.repeat), runs.size());
    if (is_new || run.repeat == 0) {
      runs.push_back(std::move(run));
    } else if (runs[place->second].infrastructure) {
      runs[place->second] = std::move(run);
    } else {
      return fail(Outcome::invalid,
                  fmt::format("run {} of {} in {} is there twice", run.repeat, in_quotes(run.case_name),
                              in_quotes(run.arm)),
                  "give each run its own number, or each model its own arm");
    }
    return {};
  };
  for (std::size_t number = 1; !text.empty(); ++number) {
    const auto line = take_until(text, '\n');
    if (trim(line).empty()) continue;
    if (const auto added = parse_json(line).and_then(run_from_json).and_then(add); !added)
      return fail(Outcome::invalid, fmt::format("{}:{}: {}", label, number, added.error().message),
                  added.error().hint);
  }
  return {};
}

}  // namespace opkit::eval
