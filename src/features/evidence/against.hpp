#pragma once

#include <string>

#include "call/ledger/tree.hpp"
#include "call/settings.hpp"
#include "call/view/view.hpp"
#include "features/evidence/gates.hpp"

// `check --against`: runs today's gates in a view that holds an earlier revision.
namespace opkit {

struct Checkout {
  Context context;  ///< The real one.
  Repository repository;
  std::string commit;
  View view;
  Strings objects;    ///< The folders from which its repositories borrow.
  Strings installed;  ///< Folders of packages, which are lent from the real tree.
};

/// `keep` names what to carry over from the working tree.
Result<Checkout> check_out(const Context& context, const Repository& repository, const std::string& revision,
                           const Strings& keep);

/// The working tree, checked out in the same way. A gate that fails there too lacks something that no
/// checkout has, such as an ignored file, so its failure at the old revision proves nothing.
Result<Checkout> check_out_control(const Checkout& old);

/// For an op that has just passed in the real workspace, and so is trusted. One that lacks its program, or a
/// file that it names, is `unavailable`.
CallResult call_in(const Checkout& checkout, const Op& op, const CallSettings& options);

/// Makes the result `unavailable` unless every gate passed in the control.
void conclude_control(const std::vector<Step>& control_steps, CallResult& result);

/// Leaves the result `ok` only where a gate really failed at the old revision.
void conclude_against(const std::vector<Step>& old_steps, const std::string& revision, CallResult& result);

}  // namespace opkit
