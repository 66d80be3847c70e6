#pragma once

#include <map>
#include <string>

#include "core/base/text.hpp"
#include "core/store/context.hpp"
#include "core/store/repository.hpp"

namespace opkit {

struct GitObject {
  std::string type;
  std::string bytes;
};
using GitObjects = std::map<std::string, GitObject>;

/// The objects of those names, such as `HEAD:.env` or their own, that name one. No name may hold a line end.
Result<GitObjects> read_objects(const Context& context, const Repository& repository, const Strings& names);

/// For comparing a file with a blob, since a checkout may turn LF into CRLF.
std::string with_plain_line_ends(std::string_view text);

}  // namespace opkit
