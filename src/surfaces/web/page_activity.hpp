#pragma once

#include "surfaces/web/page_questions.hpp"

// What the page asks about calls, past and present.
namespace opkit::web {

/// A page of the records that have `outcome` and the words of `text`, from the cursor `before` back.
Result<Json> list_activity(const Question& question);
/// The same of the calls that run, or wait for approval.
Result<Json> list_running(const Question& question);
/// The record `id`, or what is known of that call while it runs.
Result<Json> describe_record(const Question& question);

/// A record or a job, with its argv as one `command`: for a row of a table, or for a view of its own.
Json table_row(Json call);
Json detailed(Json call);

}  // namespace opkit::web
