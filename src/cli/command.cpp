#include "cli/command.hpp"

namespace opkit::cli {

Flags common_flags() {
  return {{.name = "--json", .help = "Print one result object on one line"},
          {.name = "-C", .value = "DIR", .help = "Act as if started in DIR"},
          {.name = "--help", .help = "Show this help", .alias = "-h"}};
}

Result<Toolbox> Invocation::toolbox() {
  if (!toolbox_) toolbox_.emplace(Toolbox::open());
  return *toolbox_;
}

Result<std::shared_ptr<const Catalog>> Invocation::catalog() {
  const auto box = toolbox();
  if (!box) return fail(box.error());
  return box->catalog();
}

}  // namespace opkit::cli
