#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/files.hpp"
#include "core/base/units.hpp"
#include "core/output/excerpt.hpp"
#include "core/store/context.hpp"
#include "opkit/call.hpp"

// A stream is one file: a header, the stream's start, and after that a ring that holds its end.
namespace opkit {

inline constexpr std::uint64_t max_saved_per_run = 64 * mib;

struct SavedHeader {
  std::array<char, 16> magic{"opkit-output 1\n"};
  std::uint64_t head_size = 0;  ///< 0 until the ring starts; until then the file's size tells all.
  std::uint64_t total_bytes = 0;
  std::uint64_t total_newlines = 0;
  std::uint64_t broken_off = 0;  ///< 1 where a write failed, so that the rest is missing.
};

std::string_view name_of(Stream stream);

/// Saves the masked output of one run. Most runs need none saved, so the files are made only when there
/// is much of it or `keep` is called. No failure here is a failure of the run.
class OutputSaver {
 public:
  OutputSaver(const Context& context, std::string id) : context_(context), id_(std::move(id)) {}
  OutputSaver(const OutputSaver&) = delete;
  OutputSaver& operator=(const OutputSaver&) = delete;
  /// Removes the files unless `keep` was called.
  ~OutputSaver();

  void add(Stream stream, std::string_view bytes);
  /// From now on, every byte can be read as soon as it is added.
  void keep();

  /// Why saving stopped or never began; empty if all went well.
  [[nodiscard]] const std::string& problem() const { return problem_; }
  [[nodiscard]] bool saved_any() const { return saved_any_; }
  [[nodiscard]] bool lost_middle() const { return files_[0].lost_middle() || files_[1].lost_middle(); }

 private:
  struct File {
    Fd fd;
    SavedHeader header;
    std::string waiting;
    [[nodiscard]] bool lost_middle() const;
  };

  void open_files();
  void write(File& file, std::string_view bytes);
  bool write_at(File& file, std::uint64_t offset, std::string_view bytes);

  const Context& context_;
  std::string id_;
  std::array<File, 2> files_;
  bool opened_ = false;
  bool kept_ = false;
  bool saved_any_ = false;
  std::string problem_;
};

/// Like a `Passage`. A large one is mapped, so a reader pays only for the bytes that it looks at.
struct SavedPassage {
  std::uint64_t offset = 0;
  std::uint64_t first_line = 1;
  std::string_view bytes;
  std::shared_ptr<const void> owner;  ///< Of the bytes.
};

struct SavedStream {
  std::vector<SavedPassage> passages;  ///< The start; then the end, if the middle is missing.
  bool broken_off = false;
};

/// The saved bytes from the stream's offset `from` on; line numbers hold only where that is 0.
/// Safe while the run still writes. `not_found` where nothing is saved under this id in this workspace.
Result<SavedStream> read_saved_output(const Context& context, const std::string& id, Stream stream,
                                      std::uint64_t from = 0);

/// The file of a stream, for those who watch it.
std::string saved_output_path(const Context& context, const std::string& id, Stream stream);

}  // namespace opkit
