#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "call/preview.hpp"
#include "call/snapshot.hpp"

namespace opkit {

struct Launch;

/// The workspace with some files added, for one or more calls of one op, whose changes never reach the disk.
/// It is an overlay where those exist, else a copy. Set it as `throwaway` in options with the mode `preview`.
class Throwaway {
 public:
  /// Content by path, relative to the workspace. What starts with `#!` is executable.
  using Files = std::map<std::string, std::string>;

  /// Without `watched` it spares the work that `changes` needs.
  Throwaway(const Site& site, Files files, bool watched)
      : site_(site), files_(std::move(files)), watched_(watched) {}

  /// What the last call changed. Paths are spelled as in a manifest, with secrets masked.
  [[nodiscard]] std::vector<Change> changes();
  /// A regular file as it is now, with secrets masked. Links are not followed, and what is hidden stays so.
  [[nodiscard]] Result<std::string> read(const std::string& name, std::size_t limit);
  /// Why the last call could not be set up, if so. That says nothing about its op.
  [[nodiscard]] const std::optional<Error>& fault() const { return fault_; }

  /// Only a reading op keeps its network and sockets: no view can take back what others do there.
  static bool keeps_connections(const Grants& grants) { return grants.effect == Effect::read; }

  // The rest is for the pipeline.
  [[nodiscard]] bool adds(const std::string& path) const;
  [[nodiscard]] bool is_copy() const { return is_copy_; }
  /// Starts anew as a copy. False if it is one, or has been used.
  bool become_copy();
  /// Redirects a confined launch into this view.
  Result<void> enter(const Plan& plan, const Secrets& secrets, Launch& launch);
  void note_attempt(std::optional<Error> fault);

 private:
  Result<void> make_overlay(const Reach& reach);
  Result<void> make_copy(const Reach& reach);
  Result<void> add_files();
  /// Where the view keeps its own version of a real path, if it has one.
  [[nodiscard]] std::string layer_path(const std::string& path) const;
  /// Where the path's present content lies; empty where it has none.
  [[nodiscard]] std::string locate(const std::string& path) const;
  /// Every path that may differ from the real one.
  std::set<std::string> touched_paths();
  [[nodiscard]] Snapshot snapshot(const std::set<std::string>& paths) const;

  const Site& site_;
  Files files_;
  bool watched_;
  bool is_copy_ = false;
  bool used_ = false;
  std::optional<Error> fault_;
  std::optional<Preview> preview_;
  std::optional<ScratchFolder> scratch_;
  std::string copy_;
  Policy policy_;
  Secrets secrets_;
  std::set<std::string> placeholders_;
  std::set<std::string> deleted_;
  Snapshot before_;
};

}  // namespace opkit
