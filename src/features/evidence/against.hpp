#pragma once

#include <string>

#include "call/ledger/tree.hpp"
#include "call/settings.hpp"
#include "core/base/temp_folder.hpp"
#include "core/store/repository.hpp"
#include "features/evidence/gates.hpp"
#include "sandbox/policy/reach.hpp"

namespace opkit {

/// An earlier revision in a scratch folder, which goes with this object. Today's gates run in it.
class OldCheckout {
 public:
  /// `keep` names what to carry over from the working tree.
  static Result<OldCheckout> make(const Site& site, const Repository& repository, const std::string& revision,
                                  const Strings& keep);

  /// The working tree in such a folder: the control that tells a fault of the old code from a lack of the
  /// scratch folder, such as an ignored file.
  [[nodiscard]] Result<OldCheckout> make_control() const;

  /// For an op that has just passed in the real workspace, and so is trusted. One that lacks its program,
  /// or a file that it names, is `unavailable`.
  [[nodiscard]] CallResult call(const Op& op, const CallSettings& options) const;

  [[nodiscard]] const std::string& commit() const { return commit_; }

 private:
  OldCheckout(const Site& site, Repository repository, std::string commit, TempFolder folder);
  static Result<OldCheckout> as_it_was(const Site& site, const Repository& repository,
                                       const std::string& revision);
  Result<void> check_out(const Repository& from, const std::string& commit);
  Result<void> copy_files(const Tree& files) const;
  Result<void> carry_over(const Strings& asked, const Tree& also);
  void grant_installed(Op& op, const Reach& reach) const;
  [[nodiscard]] Error lack_of(const std::string& file) const;
  [[nodiscard]] std::string place_of(const std::string& path) const;
  [[nodiscard]] std::string root() const { return folder_.path() + "/tree"; }

  const Site& site_;
  Repository repository_;
  std::string commit_;
  TempFolder folder_;
  Policy visible_;     ///< Of the real tree: what is hidden there is not copied.
  Strings objects_;    ///< The folders from which its repositories borrow.
  Strings installed_;  ///< Folders of packages, which are lent from the real tree.
};

/// Makes the result `unavailable` unless every gate passed in the control.
void conclude_control(const std::vector<Step>& control_steps, CallResult& result);

/// Leaves the result `ok` only where a gate really failed at the old revision.
void conclude_against(const std::vector<Step>& old_steps, const std::string& revision, CallResult& result);

}  // namespace opkit
