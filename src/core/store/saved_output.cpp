#include "core/store/saved_output.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/base/digest.hpp"
#include "core/base/paths.hpp"
#include "core/base/text.hpp"
#include "core/store/retention.hpp"

namespace opkit {
namespace {

constexpr std::uint64_t ring_size = 4 * mib;
constexpr std::uint64_t heads_together = max_saved_per_run - (2 * (ring_size + sizeof(SavedHeader)));
constexpr std::uint64_t least_head = mib;  // Left to each stream, however the other floods.
constexpr std::size_t most_waiting = 256 * kib;
constexpr std::size_t largest_write = 128 * kib;

std::string_view bytes_of(const SavedHeader& header) {
  return {reinterpret_cast<const char*>(&header), sizeof header};
}

std::string read_range(const Fd& file, std::uint64_t offset, std::uint64_t size) {
  std::string bytes(size, '\0');
  const auto count = pread(file.get(), bytes.data(), size, static_cast<off_t>(sizeof(SavedHeader) + offset));
  bytes.resize(std::max<ssize_t>(count, 0));
  return bytes;
}

std::uint64_t stored_bytes(const Fd& file) {
  return std::max<off_t>(lseek(file.get(), 0, SEEK_END), sizeof(SavedHeader)) - sizeof(SavedHeader);
}

SavedPassage owning(Passage passage) {
  auto bytes = std::make_shared<const std::string>(std::move(passage.bytes));
  return {passage.offset, passage.first_line, *bytes, bytes};
}

// The head is never written again or cut, which makes it safe to map.
SavedPassage read_head(const Fd& file, std::uint64_t from, std::uint64_t head_size) {
  const std::uint64_t size = head_size - std::min(from, head_size);
  const std::size_t length = sizeof(SavedHeader) + head_size;
  void* const start = size >= mib ? mmap(nullptr, length, PROT_READ, MAP_PRIVATE, file.get(), 0) : MAP_FAILED;
  if (start == MAP_FAILED) return owning({from, 1, read_range(file, from, size)});
  return {from, 1, std::string_view(static_cast<const char*>(start), length).substr(length - size),
          std::shared_ptr<void>(start, [length](void* mapped) { munmap(mapped, length); })};
}

bool read_header(const Fd& file, SavedHeader& header) {
  return pread(file.get(), &header, sizeof header, 0) == sizeof header && header.magic == SavedHeader().magic;
}

// The part of the ring that is whole, from the stream's offset `from` on.
Passage read_ring(const Fd& file, const SavedHeader& header, std::uint64_t from) {
  // A write that is under way, or that broke off, has already overwritten the oldest bytes.
  const auto oldest = [&](std::uint64_t total) {
    return std::max(header.head_size, total + largest_write - std::min(total + largest_write, ring_size));
  };
  from = std::min(std::max(from, oldest(header.total_bytes)), header.total_bytes);
  const auto at = (from - header.head_size) % ring_size;
  const auto size = header.total_bytes - from;
  Passage end{from, 0, read_range(file, header.head_size + at, std::min(size, ring_size - at))};
  end.bytes += read_range(file, header.head_size, size - std::min(size, ring_size - at));
  if (SavedHeader now; read_header(file, now) && oldest(now.total_bytes) > from) {
    const auto overwritten = std::min<std::uint64_t>(oldest(now.total_bytes) - from, end.bytes.size());
    end.bytes.erase(0, overwritten);
    end.offset += overwritten;
  }
  end.first_line = header.total_newlines - count_newlines(end.bytes) + 1;
  return end;
}

}  // namespace

std::string_view name_of(Stream stream) { return stream == Stream::out ? "stdout" : "stderr"; }

std::string saved_output_path(const Context& context, const std::string& id, Stream stream) {
  return fmt::format("{}/{}-{}.{}", saved_output_folder(context), name_of(context.workspace_state), id,
                     name_of(stream));
}

bool OutputSaver::File::lost_middle() const {
  return header.head_size != 0 && header.total_bytes + largest_write > header.head_size + ring_size;
}

OutputSaver::~OutputSaver() {
  if (!context_.keeps_records) return;
  if (!opened_) {
    std::ignore = expire_saved_output(context_);
    return;
  }
  if (kept_) {
    note_saved(context_,
               std::min(files_[0].header.total_bytes + files_[1].header.total_bytes, max_saved_per_run));
    return;
  }
  for (const auto stream : {Stream::out, Stream::err})
    unlink(saved_output_path(context_, id_, stream).c_str());
}

void OutputSaver::add(Stream stream, std::string_view bytes) {
  File& file = files_.at(static_cast<std::size_t>(stream));
  if (!opened_ && file.waiting.size() + bytes.size() > most_waiting) open_files();
  if (opened_) {
    write(file, bytes);
  } else {
    file.waiting += bytes;
  }
}

void OutputSaver::keep() {
  kept_ = true;
  if (!opened_) open_files();
}

void OutputSaver::open_files() {
  opened_ = true;
  if (!context_.keeps_records) problem_ = "no record is kept of this call";
  if (!problem_.empty()) return;
  if (const auto made =
          require_state(context_).and_then([&] { return make_folders(saved_output_folder(context_)); });
      !made) {
    problem_ = made.error().message;
    return;
  }
  for (const auto stream : {Stream::out, Stream::err}) {
    File& file = files_.at(static_cast<std::size_t>(stream));
    file.fd = Fd::open(saved_output_path(context_, id_, stream), O_WRONLY | O_CREAT | O_TRUNC);
    // The lock keeps the clean-up away while the run lasts.
    if (file.fd) flock(file.fd.get(), LOCK_SH);
    if (!file.fd || !write_all(file.fd.get(), bytes_of(file.header))) {
      problem_ = error_text(errno);
      file.fd.reset();
    }
  }
  for (File& file : files_) write(file, std::exchange(file.waiting, {}));
}

bool OutputSaver::write_at(File& file, std::uint64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const auto count = pwrite(file.fd.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) {
      problem_ = error_text(errno);
      file.header.broken_off = 1;
      std::ignore = pwrite(file.fd.get(), &file.header, sizeof file.header, 0);
      file.fd.reset();
      return false;
    }
    saved_any_ = true;
    offset += count;
    bytes.remove_prefix(count);
  }
  return true;
}

void OutputSaver::write(File& file, std::string_view bytes) {
  SavedHeader& header = file.header;
  const SavedHeader& other = files_.at(&file == files_.data() ? 1 : 0).header;
  while (!bytes.empty() && file.fd) {
    const auto head_limit =
        heads_together - std::max(least_head, other.head_size != 0 ? other.head_size : other.total_bytes);
    if (header.head_size == 0 && header.total_bytes >= head_limit) {
      header.head_size = header.total_bytes;
      if (!write_at(file, 0, bytes_of(header))) return;
    }
    const bool in_ring = header.head_size != 0;
    const auto at = in_ring ? (header.total_bytes - header.head_size) % ring_size : header.total_bytes;
    const auto piece =
        bytes.substr(0, std::min<std::uint64_t>(largest_write, (in_ring ? ring_size : head_limit) - at));
    if (!write_at(file, sizeof header + header.head_size + at, piece)) return;
    header.total_bytes += piece.size();
    header.total_newlines += count_newlines(piece);
    if (in_ring && !write_at(file, 0, bytes_of(header))) return;
    bytes.remove_prefix(piece.size());
  }
}

Result<SavedStream> read_saved_output(const Context& context, const std::string& id, Stream stream,
                                      std::uint64_t from) {
  if (!is_id(id))
    return fail(Outcome::invalid, in_quotes(id) + " is not an id", "an id is lower-case letters and digits");
  if (auto usable = require_state(context); !usable) return fail(usable.error());
  const std::string path = saved_output_path(context, id, stream);
  const Fd file = Fd::open(path, O_RDONLY);
  if (!file && errno != ENOENT)
    return fail(Outcome::unavailable, fmt::format("cannot read {}: {}", path, error_text(errno)));
  // The size is read before the header, as bytes written later might belong to the ring.
  const auto size = stored_bytes(file);
  SavedHeader header;
  if (!file || !read_header(file, header))
    return fail(Outcome::not_found, "no output is saved under the id " + id);

  // A crash can leave a file shorter than its header says.
  const std::uint64_t head_size =
      header.head_size != 0 ? std::min(header.head_size, stored_bytes(file)) : size;
  SavedStream saved{.broken_off = header.broken_off != 0};
  saved.passages.push_back(read_head(file, from, head_size));
  if (header.head_size == 0) return saved;
  Passage end = read_ring(file, header, from);
  if (SavedPassage& start = saved.passages[0]; start.offset + start.bytes.size() == end.offset) {
    start = owning({start.offset, 1, std::string(start.bytes) + end.bytes});
  } else {
    saved.passages.push_back(owning(std::move(end)));
  }
  return saved;
}

}  // namespace opkit
