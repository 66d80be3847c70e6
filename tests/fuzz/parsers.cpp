// libFuzzer's entry for all that opkit parses itself. OPKIT_FUZZ names the parser.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <map>

#include "core/base/digest.hpp"
#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/manifest/manifest.hpp"
#include "core/op/definition.hpp"
#include "core/op/expand.hpp"
#include "core/output/data.hpp"
#include "core/output/outliner.hpp"
#include "core/output/shorten.hpp"
#include "features/trace/analysis.hpp"
#include "sandbox/journal/git_index.hpp"
#include "sandbox/journal/journal.hpp"
#include "sandbox/policy/git_config_rules.hpp"
#include "sandbox/proxy/request.hpp"
#include "surfaces/agent/attempt.hpp"
#include "surfaces/mcp/message.hpp"
#include "surfaces/mcp/stdio.hpp"

namespace opkit {
namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

// The first line is a template, and the rest is a value for it.
void fuzz_template(std::string_view text) {
  const std::string written(text.substr(0, text.find('\n')));
  const std::string value = to_utf8(text.substr(std::min(written.size() + 1, text.size())));
  const Argument object{.name = "o",
                        .type = ArgumentType::object,
                        .list = true,
                        .fields = {{.name = "a"}, {.name = "b", .list = true}}};
  const Op op{.name = "x",
              .description = "X",
              .arguments = {{.name = "v"}, object},
              .run = {{"p"}, {written}},
              .stdin_template = written};
  for (const auto& piece : parse_template(written, op.arguments)) require(!piece.text.empty());
  if (find_flaw(op)) return;
  std::ignore = template_warnings(op);
  const Json item{{"a", value}, {"b", Json::array({value, value})}};
  const auto arguments = validate(op, {{"v", value}, {"o", Json::array({item, item})}}, {});
  if (!arguments) return;
  const auto argv = expand_argv(op, *arguments);
  const auto input = expand_stdin(op, *arguments);
  require((argv || argv.error().outcome == Outcome::invalid) &&
          (input || input.error().outcome == Outcome::invalid));
}

void fuzz_manifest(std::string_view text) {
  const auto manifest = parse_manifest(text, "opkit.toml");
  if (!manifest) return require(manifest.error().outcome == Outcome::bad_config);
  for (const auto& op : manifest->catalog.ops) {
    std::ignore = find_deep_flaw(op);
    require(definition_json(op).is_object());
  }
}

void fuzz_mcp_framing(std::string_view text) {
  constexpr std::size_t limit = 1000;
  const auto on_line = [](std::string_view line) {
    require(line.size() <= limit);
    const auto message = mcp::decode_message(line);
    require(message || parse_json(dump_json(message.error())));
  };
  mcp::LineSplitter lines(limit, {.line = on_line, .too_long = [] {}});
  lines.feed(text.substr(0, text.size() / 2));
  lines.feed(text.substr(text.size() / 2));
  lines.finish();
}

void fuzz_shortener(std::string_view text) {
  const std::size_t budget = (min_max_output / 2) + (text.size() % min_max_output);
  Excerpt excerpt(budget);
  excerpt.add(text);
  Outliner outliner(budget);
  outliner.add(text.substr(0, text.size() / 2));
  outliner.add(text.substr(text.size() / 2));
  Lines lines = read_lines(excerpt.finish(), Masker({}));
  lines.outline = outliner.finish();
  for (const auto focus : {Focus::start, Focus::cause}) {
    const std::string shown = shorten(lines, focus, budget);
    require(shown.size() <= budget && is_utf8(shown));
  }
  if (auto data = parse_json(text)) {
    cut_data(*data, budget);
    require(dump_json(*data).size() <= budget);
  }
}

void fuzz_transcript(std::string_view text) {
  const Fd file(memfd_create("transcript", 0));
  require(write_all(file.get(), text));
  trace::Analysis analysis;
  if (analysis.add_file(fmt::format("/proc/self/fd/{}", file.get()))) require(analysis.to_json().is_object());
}

void fuzz_event_stream(std::string_view text) {
  const auto events_in = [&](std::size_t piece) {
    Strings events;
    agent::EventSplitter splitter(
        [&](std::string_view data) { return events.emplace_back(data).size() == data.size(); });
    for (std::size_t at = 0; at < text.size(); at += piece)
      require(splitter.add(text.substr(at, piece)).has_value());
    splitter.finish();
    return events;
  };
  require(events_in(1) == events_in(text.size()));
}

void fuzz_proxy_request(std::string_view text) {
  const auto request = parse_proxy_request(text);
  if (!request) return;
  const std::string& head = request->forwarded_head;
  require(!request->destination.host.empty() && (head.empty() || head.find("\r\n\r\n") == head.size() - 4));
}

Result<Journal> journal_from(std::string_view text) {
  static const std::string folder = fmt::format("/tmp/opkit-fuzz-{}", random_id());
  require(make_folders(folder) && write_all(Fd::open(folder + "/journal", O_WRONLY | O_CREAT).get(), text));
  auto journal = read_journal(folder);
  remove_tree(folder);
  return journal;
}

void fuzz_journal(std::string_view text) {
  const auto journal = journal_from(text);
  if (!journal) return;
  std::string again = encode_header(journal->header);
  for (const auto& entry : journal->entries) again += encode_entry(entry);
  const auto reread = journal_from(again);
  require(reread && std::ranges::equal(reread->entries, journal->entries, {}, encode_entry, encode_entry));
}

void fuzz_git_index(std::string_view text) {
  const Fd file(memfd_create("index", 0));
  require(write_all(file.get(), text));
  const auto staged = read_git_index(fmt::format("/proc/self/fd/{}", file.get()));
  require(!staged || (staged->paths.size() < text.size() && !staged->digest.empty()));
}

void fuzz_git_config(std::string_view text) {
  const GitKeys keys = parse_git_keys(text);
  require(is_harmless_change(keys, keys));
  std::ignore = is_harmless_change({}, keys);
  const auto restored = restore_git_config(redact_git_config(text), text);
  require(!restored || restored == text || contains(text, "opkit hides"));
}

}  // namespace
}  // namespace opkit

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  using namespace opkit;
  static const std::map<std::string_view, void (*)(std::string_view)> parsers{
      {"template", fuzz_template},   {"manifest", fuzz_manifest},     {"mcp", fuzz_mcp_framing},
      {"shortener", fuzz_shortener}, {"transcript", fuzz_transcript}, {"events", fuzz_event_stream},
      {"proxy", fuzz_proxy_request}, {"journal", fuzz_journal},       {"index", fuzz_git_index},
      {"config", fuzz_git_config}};
  static const char* const name = std::getenv("OPKIT_FUZZ");  // NOLINT(concurrency-mt-unsafe): one thread
  parsers.at(name != nullptr ? name : "")({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
