#include "features/eval/journal.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "core/base/digest.hpp"
#include "core/base/json.hpp"
#include "core/base/units.hpp"

namespace opkit::eval {
namespace {

tl::unexpected<Error> cannot_keep(const std::string& path) {
  return fail(Outcome::unavailable, fmt::format("cannot write {}: {}", path, error_text(errno)));
}

}  // namespace

Result<Journal> Journal::open(const Context& context, const Json& settings, bool fresh) {
  const std::string series =
      fmt::format("{}/evals/{}", context.workspace_state, digest(dump_json(settings)).substr(0, 20));
  if (auto made = make_folders(series); !made) return fail(made.error());
  Journal journal;
  journal.lock_ = Fd::open(series, O_RDONLY | O_DIRECTORY);
  if (!journal.lock_) return cannot_keep(series);
  if (flock(journal.lock_.get(), LOCK_EX | LOCK_NB) != 0)
    return fail(Outcome::unavailable, "the same evaluation is running already", "wait for it, or stop it");
  std::uint64_t last = 0;
  const auto earlier = list_folder(series);
  if (!earlier) return fail(earlier.error());
  for (const auto& entry : *earlier)
    last = std::max(last, parse_number<std::uint64_t>(entry.name).value_or(0));
  if (fresh || last == 0 || exists(fmt::format("{}/{}/finished", series, last))) ++last;
  journal.folder_ = fmt::format("{}/{}", series, last);
  if (auto made = make_folders(journal.folder_ + "/transcripts"); !made) return fail(made.error());
  journal.results_ = Fd::open(journal.results_file(), O_RDWR | O_CREAT | O_APPEND);
  if (!journal.results_) return cannot_keep(journal.results_file());
  if (auto read = journal.read_earlier(); !read) return fail(read.error());
  return journal;
}

Result<void> Journal::read_earlier() {
  auto text = read_all(results_.get(), gib, results_file());
  if (!text) return fail(text.error());
  // A kill can leave half a line. That run is made again.
  text->resize(text->rfind('\n') + 1);
  if (ftruncate(results_.get(), static_cast<off_t>(text->size())) != 0) return cannot_keep(results_file());
  const auto added = add_results(*text, results_file(), earlier_);
  if (!added) return fail(Outcome::bad_config, added.error().message, "start again with --fresh");
  return {};
}

std::string Journal::results_file() const { return folder_ + "/results.jsonl"; }

std::string Journal::new_transcript() const {
  return fmt::format("{}/transcripts/{}.jsonl", folder_, random_id());
}

Result<void> Journal::add(const RunResult& run) {
  if (!write_all(results_.get(), dump_json(run.to_json()) + '\n')) return cannot_keep(results_file());
  return {};
}

Result<void> Journal::finish() const { return replace_file(folder_ + "/finished", ""); }

}  // namespace opkit::eval
