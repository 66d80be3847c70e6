#pragma once

#include "core/store/context.hpp"
#include "opkit/op.hpp"

// An op's form. Values are text both ways, since a browser's numbers would round a large integer.
namespace opkit::web {

Json form_field(const Argument& argument);

/// All that a call would find wrong with `values`, by its place, such as `edits[0].line`. A call itself stops
/// at the first fault.
Json form_errors(const Context& context, const Op& op, const Json& values);

}  // namespace opkit::web
