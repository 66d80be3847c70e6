#include "call/fitting.hpp"
#include "features/builtins/agents_sight.hpp"
#include "features/builtins/table.hpp"
#include "features/recall/recall.hpp"

namespace opkit {
namespace {

Result<CallResult> read_output(const BuiltinCall& call) {
  OutputQuery query{.id = call.text("id").value_or(""),
                    .stream = call.text("stream") == "stderr" ? Stream::err : Stream::out,
                    .grep = call.text("grep"),
                    .jq = call.text("jq"),
                    .stop = call.settings.stop};
  if (const auto end = call.text("window")) query.window = end == "end" ? Window::end : Window::start;
  if (call.settings.on_output) query.sink = std::bind_front(call.settings.on_output, Stream::out);
  return call.read("lines", parse_range, query.lines)
      .and_then([&] { return call.read("bytes", parse_range, query.bytes); })
      .and_then([&] { return call.read("max_output", parse_output_budget, query.max_output); })
      .and_then([&] { return require_sight_of(call, query.id); })
      .and_then([&] { return recall_output(call.context(), query); })
      .map([&](CallResult page) {
        fit_to_host(call.settings, page, query.max_output, [&](std::size_t budget) {
          query.max_output = budget;
          auto smaller = recall_output(call.context(), query);
          page = smaller ? std::move(*smaller) : CallResult::from(smaller.error());
        });
        return page;
      });
}

}  // namespace

Builtin output_builtin() {
  const Argument id{.name = "id", .description = "The result's or job's id"};
  const Argument stream{.name = "stream", .optional = true, .choices = {"stdout", "stderr"}};
  const Argument window{.name = "window",
                        .description = "One cleaned page from this end of the bytes or lines",
                        .optional = true,
                        .choices = {"start", "end"}};
  return {.description = "Page or search the whole output of a shortened result or a job, without a rerun",
          .details = "Plain mode gives all the selected bytes; --brief and --json give one page.",
          .parameters = {{.argument = id, .value = "ID", .positional = true},
                         {stream, "NAME"},
                         text_option("lines", "A:B", "Only lines A:B, from 1"),
                         text_option("grep", "RE", "Only lines that match this regular expression"),
                         text_option("bytes", "A:B", "Only bytes A:B, for a long line"),
                         text_option("jq", "FILTER", "A jq filter, for JSON"),
                         for_owner({window, "END"}),
                         for_owner(text_option("max_output", "SIZE", "The size of a page (default 8192)"))},
          .examples = {"opkit output 7k2mq9x4bd1c --lines 200:260",
                       "opkit output 7k2mq9x4bd1c --stream stderr --grep 'error|warning'",
                       "opkit output 7k2mq9x4bd1c --jq '.items[].name'"},
          .run = read_output};
}

}  // namespace opkit
