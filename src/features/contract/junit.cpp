#include "features/contract/junit.hpp"

#include <algorithm>

namespace opkit::contract {
namespace {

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
