#pragma once

#include <string_view>
#include <vector>

#include "features/shell/pipe_watch.hpp"
#include "features/trace/shell.hpp"

namespace opkit::shell {

/// The stages of one pipeline. A group stands as its last command.
using Pipeline = std::vector<trace::Stage>;

/// Those that the script spells out, in `eval` and in substitutions too.
std::vector<Pipeline> pipelines_in(std::string_view script);

/// Adds `pipe_failures`, and one note, for the stages that failed before a pipe. `output` is a sample.
void report_pipe_failures(const std::vector<PipeEnding>& endings, const std::vector<Pipeline>& written,
                          std::string_view output, CallResult& result);

}  // namespace opkit::shell
