#include "features/recall/output_tool.hpp"

#include "call/toolbox.hpp"
#include "core/base/json.hpp"
#include "features/recall/recall.hpp"

namespace opkit {

Op output_tool_definition() {
  return {.name = "output",
          .description = "Page or search the whole output of a shortened result or a job, without a rerun",
          .arguments = {{.name = "id", .description = "The result's id"},
                        {.name = "stream", .optional = true, .choices = {"stdout", "stderr"}},
                        {.name = "lines", .description = "A:B, from 1", .optional = true},
                        {.name = "grep", .description = "Regular expression", .optional = true},
                        {.name = "bytes", .description = "A:B, for a long line", .optional = true},
                        {.name = "jq", .description = "jq filter, for JSON", .optional = true}}};
}

CallResult call_output_tool(const Toolbox& toolbox, const Arguments& arguments, const CallSettings& options) {
  const Json& given = arguments.values();
  OutputQuery query{.id = text_member(given, "id"),
                    .stream = member(given, "stream") == "stderr" ? Stream::err : Stream::out,
                    .stop = options.stop};
  for (const auto& [name, range] : {std::pair{"lines", &query.lines}, {"bytes", &query.bytes}}) {
    if (text_member(given, name).empty()) continue;
    const auto parsed = parse_range(text_member(given, name));
    if (!parsed) return CallResult::from(parsed.error(), "output");
    *range = *parsed;
  }
  for (const auto& [name, text] : {std::pair{"grep", &query.grep}, {"jq", &query.jq}}) {
    if (!text_member(given, name).empty()) *text = text_member(given, name);
  }
  return recall_output(site_of(toolbox), query);
}

}  // namespace opkit
