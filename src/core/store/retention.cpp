#include "core/store/retention.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "core/base/files.hpp"
#include "core/base/paths.hpp"
#include "core/base/text.hpp"
#include "core/base/units.hpp"

namespace opkit {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_saved_runs = 10'000;
// The tally is a file that grows by a byte for each part of the allowance that a run has used.
constexpr std::uint64_t parts_of_allowance = 4096;
constexpr std::uint64_t parts_between_sweeps = 256;

constexpr Retention usual_retention{gib, 14 * 24h};

struct SavedRun {
  Strings files;
  std::uint64_t bytes = 0;
  std::chrono::nanoseconds written{};
};

std::chrono::nanoseconds age_of(const FileStatus& status) {
  return std::chrono::system_clock::now().time_since_epoch() - std::chrono::seconds(status.st_mtim.tv_sec) -
         std::chrono::nanoseconds(status.st_mtim.tv_nsec);
}

bool is_being_written(const std::string& path) {
  const Fd file = Fd::open(path, O_RDWR);
  return file && flock(file.get(), LOCK_EX | LOCK_NB) != 0;
}

void sweep_saved_output(const std::string& folder, const Retention& retention) {
  std::map<std::string, SavedRun> by_name;
  for (const auto& entry : readable_entries(folder)) {
    const std::string path = join_path(folder, entry.name);
    const auto status = link_status_of(path);
    if (!status || !(contains(entry.name, ".std") || entry.name.ends_with(".preview"))) continue;
    SavedRun& run = by_name[entry.name.substr(0, entry.name.rfind('.'))];
    run.written = run.files.empty() ? age_of(*status) : std::min(run.written, age_of(*status));
    run.files.push_back(path);
    run.bytes += status->st_size;
  }
  std::vector<const SavedRun*> runs;
  runs.reserve(by_name.size());
  for (const auto& [name, run] : by_name) runs.push_back(&run);
  std::ranges::sort(runs, {}, &SavedRun::written);
  std::uint64_t total = 0;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    total += runs[i]->bytes;
    const bool within = total <= retention.bytes && i < most_saved_runs && runs[i]->written <= retention.age;
    if (within || is_being_written(runs[i]->files[0])) continue;
    for (const auto& file : runs[i]->files) unlink(file.c_str());
  }
}

template <class Value>
Result<Value> setting(const Context& context, std::string_view name, Result<Value> (*parse)(std::string_view),
                      Value usual) {
  const std::string text = context.variable(name);
  auto value = text.empty() ? usual : parse(text);
  if (value) return value;
  return fail(Outcome::bad_config, fmt::format("{}: {}", name, value.error().message), value.error().hint);
}

Result<Retention> retention_of(const Context& context) {
  const auto bytes = setting(context, "OPKIT_KEEP_BYTES", parse_size, usual_retention.bytes);
  if (!bytes) return fail(bytes.error());
  return setting(context, "OPKIT_KEEP_FOR", parse_duration, usual_retention.age).map([&](auto age) {
    return Retention{*bytes, age};
  });
}

bool sweep_is_due(const FileStatus& swept, const Retention& retention) {
  return age_of(swept) >= std::min<std::chrono::milliseconds>(1h, retention.age / 16);
}

void sweep(const std::string& folder, const Retention& retention, const Sweeper& sweeper) {
  std::ignore = truncate((folder + "/tally").c_str(), 0);
  futimens(Fd::open(folder + "/swept", O_WRONLY | O_CREAT).get(), nullptr);
  // Leaves room for what is saved until the next sweep.
  sweeper(folder,
          {retention.bytes - (retention.bytes / parts_of_allowance * parts_between_sweeps), retention.age});
}

}  // namespace

std::string saved_output_folder(const Context& context) { return context.state + "/output"; }

void note_saved(const Context& context, std::uint64_t bytes) {
  note_kept(context, saved_output_folder(context), bytes, sweep_saved_output);
}

void note_kept(const Context& context, const std::string& folder, std::uint64_t bytes,
               const Sweeper& sweeper) {
  if (!require_state(context)) return;
  const Retention retention = retention_of(context).value_or(usual_retention);
  const Fd tally = Fd::open(folder + "/tally", O_WRONLY | O_APPEND | O_CREAT);
  const auto parts = std::min((bytes / std::max<std::uint64_t>(retention.bytes / parts_of_allowance, 1)) + 1,
                              parts_between_sweeps);
  const bool counted = tally && write_all(tally.get(), std::string(parts, '.'));
  const auto swept = status_of(folder + "/swept");
  if (!counted || !swept || sweep_is_due(*swept, retention) ||
      lseek(tally.get(), 0, SEEK_END) >= static_cast<off_t>(parts_between_sweeps))
    sweep(folder, retention, sweeper);
}

Result<std::uint64_t> cache_allowance(const Context& context) {
  return setting(context, "OPKIT_KEEP_CACHE", parse_size, 10 * gib);
}

Result<void> expire_saved_output(const Context& context) {
  if (const auto allowance = cache_allowance(context); !allowance) return fail(allowance.error());
  return retention_of(context).map([&](const Retention& retention) {
    const std::string folder = saved_output_folder(context);
    const auto swept = status_of(folder + "/swept");
    if (swept && sweep_is_due(*swept, retention) && require_state(context))
      sweep(folder, retention, sweep_saved_output);
  });
}

}  // namespace opkit
