#include "surfaces/cli/command.hpp"

namespace opkit::cli {

Flags common_flags(const Speaker& speaker) {
  const Flag help{.name = "--help", .help = "Show this help", .alias = "-h"};
  if (speaker.embeds) return {{.name = "--json", .help = "Print the data as JSON on one line"}, help};
  return {{.name = "--json", .help = "Print one result object on one line"},
          {.name = "-C", .value = "DIR", .help = "Act as if started in DIR"},
          help};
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

Result<std::shared_ptr<const Op>> Invocation::op(std::string_view name) {
  return toolbox().and_then([&](const Toolbox& box) { return box.find(name); });
}

}  // namespace opkit::cli
