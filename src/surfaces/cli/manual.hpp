#pragma once

#include <string>

namespace opkit::cli {

/// The man page, in roff, from the command table.
std::string manual_page();

}  // namespace opkit::cli
