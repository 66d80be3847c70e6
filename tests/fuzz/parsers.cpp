// libFuzzer's entry for all that opkit parses itself. OPKIT_FUZZ names the parser.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "core/base/digest.hpp"
#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/output/data.hpp"
#include "core/output/image.hpp"
#include "core/output/outliner.hpp"
#include "core/output/shorten.hpp"
#include "features/trace/analysis.hpp"
#include "sandbox/journal/journal.hpp"
#include "sandbox/proxy/name_query.hpp"
#include "sandbox/proxy/request.hpp"
#include "surfaces/agent/attempt.hpp"
#include "surfaces/mcp/message.hpp"
#include "surfaces/mcp/stdio.hpp"
#include "targets.hpp"

namespace opkit::fuzz {
namespace {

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

// As a DNS packet, and as resolv.conf.
void fuzz_name_query(std::string_view text) {
  if (const auto host = queried_host(text))
    require(!host->empty() && is_utf8(*host) && *host == lower_case(*host));
  const std::string host = "a.example.org.corp.test";
  const std::string typed = without_search_domain(host, text);
  require(host.starts_with(typed) && contains(typed, "."));
}

void fuzz_image(std::string_view text) {
  CallResult result;
  attach_image(result, std::string(text));
  require(result.image ? image_url(*result.image).starts_with("data:image/")
                       : result.outcome == Outcome::bad_output);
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

}  // namespace
}  // namespace opkit::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  using namespace opkit::fuzz;
  static const Targets parsers = [] {
    Targets all{{"mcp", fuzz_mcp_framing},     {"shortener", fuzz_shortener}, {"transcript", fuzz_transcript},
                {"events", fuzz_event_stream}, {"proxy", fuzz_proxy_request}, {"dns", fuzz_name_query},
                {"image", fuzz_image},         {"journal", fuzz_journal}};
    all.merge(op_targets());
    all.merge(workspace_targets());
    return all;
  }();
  static const char* const name = std::getenv("OPKIT_FUZZ");  // NOLINT(concurrency-mt-unsafe): one thread
  parsers.at(name != nullptr ? name : "")({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
