#include "features/contract/runner.hpp"

#include <algorithm>
#include <array>
#include <thread>

#include "call/pipeline.hpp"
#include "call/view/preview.hpp"
#include "core/base/digest.hpp"
#include "core/base/json.hpp"
#include "core/base/scanning.hpp"
#include "core/base/side_by_side.hpp"
#include "core/op/names.hpp"
#include "sandbox/policy/helper.hpp"
#include "sandbox/policy/trust.hpp"

namespace opkit::contract {
namespace {

// Checked here as well as in the pipeline, or a case that expects `denied` would pass without having run.
Result<void> require_testable(const Context& context, const Op& op, const TestCase& test) {
  if (!op.grants.sandbox) {
    return fail(Outcome::unavailable, op.name + " is unconfined, so its changes could not be thrown away",
                "test its program with run = [...]");
  }
  const auto resolved_grants = resolve_grants(context, op.grants);
  if (!resolved_grants) return fail(resolved_grants.error());
  // An added file or variable could put other code behind the grants than the user has reviewed.
  const bool adds_input = !test.files.empty() || !test.env.empty() || test.input || !test.setup.empty();
  const auto review = review_trust(context, op, *resolved_grants);
  if (!review) return fail(review.error());
  if (adds_input && !review->asks.empty()) {
    return fail(Outcome::denied,
                op.name + " needs trust, which does not cover a test's files, env, stdin or setup",
                "give it only args, or test its program with run = [...]");
  }
  return require_trust(context, op, *resolved_grants).map([](const Trust&) {});
}

Result<Request> request_for(const Context& context, const Catalog& catalog, const TestCase& test) {
  Request request = ad_hoc_request(context, {.argv = test.run});
  request.inherits_environment = false;  // A test must give the same result for everyone.
  auto op = std::make_shared<Op>(*request.op);
  op->cwd.clear();
  if (!test.op.empty()) {
    const auto declared = catalog.find(test.op);
    if (!declared) return fail(declared.error());
    *op = **declared;
    request = {.arguments = test.args};
    if (op->check) request.default_timeout = std::chrono::hours(1);
  }
  if (auto testable = require_testable(context, *op, test); !testable) return fail(testable.error());
  for (const auto& [name, value] : test.env) op->env[name] = value;
  request.op = std::move(op);
  return request;
}

// A step is held to the rules of its test, and has the test's variables.
TestCase as_case(const TestCase& test, const Json& step) {
  TestCase one = test;
  one.run = step.value("run", Strings());
  one.op = text_member(step, "op");
  one.args = member(step, "args");
  return one;
}

class CaseRun {
 public:
  CaseRun(const Context& context, const TestCase& test, Request request, const CallSettings& options)
      : context_(context),
        test_(test),
        request_(std::move(request)),
        options_{.mode = CallMode::preview, .surface = options.surface, .stop = options.stop},
        view_(context, test.files) {}

  // A step that fails says nothing about the case, so that is not run.
  Result<void> set_up(const Catalog& catalog) {
    std::size_t number = 0;
    for (const auto& step : test_.setup) {
      const auto seen =
          request_for(context_, catalog, as_case(test_, step)).and_then([&](const Request& request) {
            return call(request, std::nullopt);
          });
      ++number;
      if (!seen) return fail(seen.error());
      if (seen->result.ok()) continue;
      const std::string_view said = seen->result.sandbox ? utf8_tail(trim(seen->err), 600) : "";
      return fail(seen->result.outcome,
                  fmt::format("step {} of setup: {}{}{}", number, seen->result.message,
                              said.empty() ? "" : "\n", said),
                  step.contains("op") ? seen->result.hint : "");
    }
    return {};
  }

  Result<void> judge(CaseResult& verdict) {
    const auto first = observe();
    if (!first) return fail(first.error());
    verdict.sandbox = first->result.sandbox;
    verdict.mismatches = check(test_.expect, *first);
    if (jq_fault_) return fail(*jq_fault_);
    if (verdict.mismatches.empty() && test_.expect.contains("idempotent")) {
      const auto second = observe();
      if (!second) return fail(second.error());
      verdict.mismatches = check_changes("second run", Json::object(), second->changes);
      if (const CallResult& again = second->result; !again.ok() && again.outcome != first->result.outcome)
        verdict.mismatches.push_back(
            {fmt::format("second run: {}: {}", traits(again.outcome).name, again.message)});
    }
    if (!verdict.mismatches.empty()) verdict.hint = hint_for(first->result);
    return {};
  }

 private:
  Result<Observation> call(const Request& request, const std::optional<std::string>& input) {
    Observation seen;
    CallSettings options = options_;
    options.view = &view_;
    options.on_output = [&](Stream stream, std::string_view bytes) {
      std::string& kept = stream == Stream::out ? seen.out : seen.err;
      if (kept.size() <= max_judged_bytes) kept += bytes;
      return true;
    };
    if (auto authorised = authorise_call(context_, request, options)) {
      if (input) authorised->plan.input = input;
      if (test_.timeout) authorised->plan.timeout = *test_.timeout;
      seen.result = perform_call(context_, *authorised, options, random_id());
    } else {
      seen.result = std::move(authorised.error());
      seen.err = seen.result.message + '\n';
    }
    if (options.stop.stop_requested()) return fail(Outcome::cancelled, "the tests were cancelled");
    if (const auto& fault = view_.fault()) return fail(*fault);
    return seen;
  }

  Result<Observation> observe() {
    auto seen = call(request_, test_.input);
    if (!seen) return seen;
    if (test_.expect.contains("changes") || test_.expect.contains("idempotent")) {
      auto changes = view_.changes();
      if (!changes) return fail(changes.error());
      seen->changes = std::move(*changes);
    }
    seen->read_file = [this](const std::string& path) { return view_.read(path, max_judged_bytes); };
    seen->jq = std::bind_front(&CaseRun::run_jq, this);
    return seen;
  }

  Result<std::string> run_jq(const std::string& filter, std::string_view input) {
    // The space keeps a filter from reading as an option.
    auto run = run_helper(context_, {.argv = {"jq", "-c", ' ' + filter},
                                     .input = std::string(input),
                                     .max_output = max_judged_bytes,
                                     .stop = options_.stop});
    if (!run) return fail(jq_fault_.emplace(std::move(run.error())));
    // jq goes on after an error in one of several inputs, and may then exit with 0.
    if (run->exit_code == 0 && !contains(run->err, "jq: error")) return std::move(run->out);
    std::string_view complaint = run->err;
    return fail(Outcome::failed, std::string(utf8_head(take_until(complaint, '\n'), 300)));
  }

  [[nodiscard]] std::string hint_for(const CallResult& result) const {
    if (LazyView::loses_connections(request_.op->grants))
      return "in a test, only an op with the effect read has its network and sockets";
    if (result.outcome == Outcome::timeout) return R"(give it longer, as in timeout = "10m")";
    // Once a `run` case has started, its hint would suggest flags of `opkit exec`, which a test lacks.
    return test_.op.empty() && result.sandbox ? "" : result.hint;
  }

  const Context& context_;
  const TestCase& test_;
  Request request_;
  CallSettings options_;
  LazyView view_;
  std::optional<Error> jq_fault_;  // Why jq itself could not run.
};

CaseResult run_case(const Context& context, const Catalog& catalog, const TestCase& test,
                    const CallSettings& options) {
  const auto start = Clock::now();
  CaseResult verdict{.test = &test};
  const auto attempt = [&]() -> Result<void> {
    if (options.stop.stop_requested()) return fail(Outcome::cancelled, "the tests were cancelled");
    try {
      return request_for(context, catalog, test).and_then([&](Request request) {
        CaseRun run(context, test, std::move(request), options);
        return run.set_up(catalog).and_then([&] { return run.judge(verdict); });
      });
    } catch (const std::exception& fault) {
      return fail(Outcome::internal, fault.what());
    }
  };
  if (const auto judged = attempt()) {
    verdict.status = verdict.mismatches.empty() ? Status::passed : Status::failed;
  } else {
    verdict.mismatches = {
        {fmt::format("{}: {}", traits(judged.error().outcome).name, judged.error().message)}};
    verdict.hint = judged.error().hint;
  }
  verdict.duration = std::chrono::duration_cast<Duration>(Clock::now() - start);
  return verdict;
}

// XML has no way to write most control characters, U+FFFE or U+FFFF, not even as references.
std::string xml_text(std::string_view bytes) {
  std::string text;
  for (const char c : printable(to_utf8(bytes))) {
    if (contains("<>&\"\r", {&c, 1})) {
      text += fmt::format("&#{};", static_cast<int>(c));
    } else {
      text += c;
    }
    if (text.ends_with("\xEF\xBF\xBE") || text.ends_with("\xEF\xBF\xBF")) text.back() = '\xBD';
  }
  return text;
}

std::string xml_seconds(Duration duration) {
  return fmt::format("{}.{:03}", duration.count() / 1000, duration.count() % 1000);
}

std::string xml_case(std::string_view suite, const CaseResult& result) {
  const std::string start =
      fmt::format(R"(    <testcase name="{}" classname="{}" time="{}")", xml_text(result.test->name),
                  xml_text(suite), xml_seconds(result.duration));
  if (result.status == Status::passed) return start + "/>\n";
  return fmt::format("{0}>\n      <{1} message=\"{2}\">{3}</{1}>\n    </testcase>\n", start,
                     result.status == Status::failed ? "failure" : "error",
                     xml_text(result.mismatches.front().message),
                     xml_text(result.test->origin + '\n' + result.explanation()));
}

}  // namespace

Result<std::vector<TestCase>> collect_cases(const Manifest& manifest) {
  std::vector<TestCase> cases;
  for (const auto& op : manifest.catalog.ops) {
    std::size_t number = 0;
    for (const auto& example : op.examples) {
      cases.push_back({.name = fmt::format("{}#{}", op.name, ++number),
                       .group = op.name,
                       .origin = op.origin,
                       .op = op.name,
                       .args = example.args,
                       .setup = member(example.expect, "setup"),
                       .expect = example.expect});
    }
  }
  cases.insert(cases.end(), manifest.tests.begin(), manifest.tests.end());
  for (const auto& test : cases) {
    if (const auto flaw = pattern_flaw(test.expect); !flaw.empty()) {
      return fail(Outcome::bad_config,
                  fmt::format("{}: {}: matches is wrong: {}", test.origin, test.name, flaw),
                  "patterns use RE2 syntax");
    }
    Strings ops{test.op};
    for (const auto& step : test.setup) ops.push_back(text_member(step, "op"));
    std::erase(ops, "");
    for (const auto& name : ops) {
      if (const auto op = manifest.catalog.find(name); !op)
        return fail(Outcome::bad_config, fmt::format("{}: {}", test.origin, op.error().message),
                    op.error().hint);
    }
  }
  return cases;
}

Result<std::vector<TestCase>> select_cases(std::vector<TestCase> cases, const Strings& names) {
  // They show how to call an op, and may well not hold in this repository.
  if (names.empty())
    std::erase_if(cases, [](const TestCase& test) { return is_from_builtin_pack(test.origin); });
  if (cases.empty()) {
    return fail(Outcome::not_found, "there are no tests, so nothing has passed",
                "add a [[test]] or an [[op.NAME.example]] to opkit.toml");
  }
  const auto selects = [](const std::string& name, const TestCase& test) {
    return !name.empty() && (name == test.name || name == test.group || name == test.op);
  };
  for (const auto& name : names) {
    if (std::ranges::any_of(cases, [&](const TestCase& test) { return selects(name, test); })) continue;
    Strings groups;
    for (const auto& test : cases) {
      if (groups.empty() || groups.back() != test.group) groups.push_back(test.group);
    }
    return fail(Outcome::invalid, "no test is named " + in_quotes(name), name_hint(name, groups, "tests"));
  }
  std::erase_if(cases, [&](const TestCase& test) {
    return !names.empty() &&
           std::ranges::none_of(names, [&](const auto& name) { return selects(name, test); });
  });
  return cases;
}

std::string_view status_name(Status status) {
  constexpr auto names = std::to_array<std::string_view>({"passed", "failed", "not_run"});
  return names.at(static_cast<std::size_t>(status));
}

// Every line of a program's text is indented, so that none can pose as a verdict.
std::string CaseResult::explanation() const {
  std::string text;
  const auto add = [&](std::string_view indent, std::string_view lines) {
    while (!lines.empty()) text += fmt::format("{}{}\n", indent, take_until(lines, '\n'));
  };
  for (const auto& mismatch : mismatches) {
    add("  ", mismatch.message);
    add("    ", mismatch.detail);
  }
  if (!hint.empty()) add("  ", "hint: " + hint);
  return text;
}

std::vector<CaseResult> run_cases(const Context& context, const Catalog& catalog,
                                  const std::vector<TestCase>& cases, const CallSettings& options) {
  std::vector<CaseResult> results(cases.size());
  side_by_side(cases.size(), std::clamp(std::thread::hardware_concurrency(), 4U, 16U),
               [&](std::size_t at) { results[at] = run_case(context, catalog, cases[at], options); });
  return results;
}

std::string junit_xml(std::string_view suite, const std::vector<CaseResult>& results) {
  Duration total{};
  std::string cases;
  for (const auto& result : results) {
    total += result.duration;
    cases += xml_case(suite, result);
  }
  const std::string counts =
      fmt::format(R"(tests="{}" failures="{}" errors="{}" time="{}")", results.size(),
                  std::ranges::count(results, Status::failed, &CaseResult::status),
                  std::ranges::count(results, Status::not_run, &CaseResult::status), xml_seconds(total));
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n  <testsuite name=\"{1}\" {0}>\n{2}"
      "  </testsuite>\n</testsuites>\n",
      counts, xml_text(suite), cases);
}

}  // namespace opkit::contract
