#include "features/trace/transcript.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "core/base/files.hpp"
#include "core/base/paths.hpp"
#include "core/base/text.hpp"
#include "features/trace/reading.hpp"

namespace opkit::trace {
namespace {

// Many records could be of any format, and are left to the reader of the last one that told.
Format format_told_by(Value record) {
  const std::string_view type = record["type"].text();
  if (type == "assistant" || type == "user")
    return record["message"]["content"] ? Format::claude_code : Format::unknown;
  if (type == "system" || type == "result")
    return record["subtype"] && record["session_id"] ? Format::claude_code : Format::unknown;
  if (type == "start")
    return record["format"].text() == "opkit-transcript" && record["v"].count() == 1 ? Format::opkit
                                                                                     : Format::unknown;
  if (type == "thread.started" || type.starts_with("turn.") || (type.starts_with("item.") && record["item"]))
    return Format::codex_exec;
  if (type == "response_item" || type == "event_msg" || type == "session_meta" || type == "turn_context")
    return record["payload"] ? Format::codex_rollout : Format::unknown;
  return Format::unknown;
}

std::unique_ptr<FormatReader> reader_for(Format format) {
  switch (format) {
    case Format::opkit: return opkit_reader();
    case Format::claude_code: return claude_code_reader();
    case Format::codex_exec: return codex_exec_reader();
    case Format::codex_rollout: return codex_rollout_reader();
    case Format::unknown: break;
  }
  return nullptr;
}

FileSummary read_records(LineReader& lines, const Listener& listener) {
  FileSummary summary;
  Reading reading(listener);
  Record parser;
  Format current = Format::unknown;
  std::unique_ptr<FormatReader> reader;
  for (Line line; lines.next(line);) {
    const Value record = parser.parse(line);
    if (!record) {
      ++summary.broken_lines;
      continue;
    }
    if (const Format told = format_told_by(record); told != Format::unknown && told != current) {
      reading.close_run();
      reader = reader_for(told);
      current = told;
      if (summary.format == Format::unknown) summary.format = told;
    }
    reading.line = line.number;
    if (reader) reader->read(record, reading);
  }
  reading.close_run();
  return summary;
}

tl::unexpected<Error> unreadable(const std::string& path, int cause) {
  return fail(cause == ENOENT ? Outcome::not_found : Outcome::invalid,
              fmt::format("cannot read {}: {}", in_quotes(path), error_text(cause)),
              "name transcript files, or a folder that holds them");
}

}  // namespace

std::string_view format_name(Format format) {
  switch (format) {
    case Format::opkit: return "opkit";
    case Format::claude_code: return "claude-code";
    case Format::codex_exec: return "codex-exec";
    case Format::codex_rollout: return "codex-rollout";
    case Format::unknown: break;
  }
  return "unknown";
}

Tokens& Tokens::operator+=(const Tokens& more) {
  input += more.input;
  output += more.output;
  cached += more.cached;
  estimated = estimated || more.estimated;
  return *this;
}

Result<Strings> transcripts_below(const std::string& folder) {
  Strings files;
  for (Strings folders{folder}; !folders.empty();) {
    const std::string next = std::move(folders.back());
    folders.pop_back();
    const auto entries = list_folder(next);
    if (!entries) return fail(entries.error());
    for (const auto& entry : *entries) {
      if (entry.type == EntryType::folder) {
        folders.push_back(join_path(next, entry.name));
      } else if (entry.type != EntryType::other && entry.name.ends_with(".jsonl")) {
        files.push_back(join_path(next, entry.name));
      }
    }
  }
  std::ranges::sort(files);
  return files;
}

Result<FileSummary> read_transcript(const std::string& path, const Listener& listener) {
  const Fd file = Fd::open(path, O_RDONLY | O_NOCTTY);
  if (!file) return unreadable(path, errno);
  LineReader lines(file.get());
  const FileSummary summary = read_records(lines, listener);
  if (lines.failure() != 0) return unreadable(path, lines.failure());
  return summary;
}

}  // namespace opkit::trace
