#pragma once

#include "features/changes/history.hpp"

namespace opkit {

/// `running` where one of the calls still has a process, which the message then names.
Result<History> history_of_ended_calls(const Context& context, const ChangeQuery& query);

}  // namespace opkit
