#pragma once

#include "core/manifest/document.hpp"
#include "opkit/op.hpp"

namespace opkit::toml_reader {

/// One `[op.NAME]` table as an op that has passed `find_flaw`. `label` names the file in its origin.
Op read_op(const Node& table, std::string_view label);

Outcome read_outcome(const Node& node);
Duration read_duration(const Node& node);

/// The JSON Schemas of an op, and of the "argument" that it refers to.
Json op_shape();
Json argument_shape();

/// Every key that an `[op.NAME]` table may have.
Strings op_key_names();

}  // namespace opkit::toml_reader
