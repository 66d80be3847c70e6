#pragma once

#include <map>
#include <string>

#include "core/base/text.hpp"
#include "core/store/context.hpp"
#include "core/store/repository.hpp"

namespace opkit {

/// The content of those names, such as `HEAD:.env` or an object's, that name a blob. No name may hold a line
/// end.
Result<std::map<std::string, std::string>> read_blobs(const Context& context, const Repository& repository,
                                                      const Strings& names);

/// For comparing a file with a blob, since a checkout may turn LF into CRLF.
std::string with_plain_line_ends(std::string_view text);

}  // namespace opkit
