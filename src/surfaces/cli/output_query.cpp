#include "surfaces/cli/output_query.hpp"

#include "surfaces/cli/ad_hoc.hpp"
#include "surfaces/cli/console.hpp"

namespace opkit::cli {
namespace {

Result<Stream> parse_stream(std::string_view text) {
  if (text == "stdout" || text == "stderr") return text == "stdout" ? Stream::out : Stream::err;
  return fail(Outcome::invalid, in_quotes(text) + " is not a stream", "give stdout or stderr");
}

}  // namespace

Flags output_query_flags() {
  return {{"--stream", "NAME", "stdout (the default) or stderr"},
          {"--lines", "A:B", "Only these lines, counted from 1; either end may be left out"},
          {"--grep", "RE", "Only the lines that match, with their numbers"},
          {"--bytes", "A:B", "Only these bytes, for a line that is too long for a page"},
          {"--jq", "FILTER", "What jq makes of the whole stream"},
          {"--brief", "", "One page, as text for a model"},
          {"--max-output", "SIZE", "The size of a page (default 8192)"}};
}

Result<OutputQuery> read_output_query(const CommandLine& line) {
  OutputQuery query{.id = line.operands.at(0), .grep = line.value("--grep"), .jq = line.value("--jq")};
  if (!line.has("--json") && !line.has("--brief"))
    query.sink = [](std::string_view bytes) { return print(Stream::out, bytes); };
  return refuse_both(line, "--json", "--brief")
      .and_then([&] { return read_value(line, "--stream", parse_stream, query.stream); })
      .and_then([&] { return read_value(line, "--lines", parse_range, query.lines); })
      .and_then([&] { return read_value(line, "--bytes", parse_range, query.bytes); })
      .and_then([&] { return read_value(line, "--max-output", parse_output_budget, query.max_output); })
      .map([&] { return query; });
}

}  // namespace opkit::cli
