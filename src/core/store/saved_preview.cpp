#include "core/store/saved_preview.hpp"

#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/base/paths.hpp"
#include "core/base/text.hpp"
#include "core/store/retention.hpp"
#include "core/store/saved_output.hpp"

namespace opkit {
namespace {

constexpr int saved_preview_version = 1;

std::string saved_preview_path(const Context& context, const std::string& id) {
  return fmt::format("{}/{}-{}.preview", saved_output_folder(context), name_of(context.workspace_state), id);
}

}  // namespace

void save_preview(const Context& context, const std::string& id, Json preview) {
  preview["v"] = saved_preview_version;
  const std::string text = dump_json(preview);
  if (replace_file(saved_preview_path(context, id), text)) note_saved(context, text.size());
}

Json saved_preview(const Context& context, const std::string& id) {
  Json preview =
      read_file(saved_preview_path(context, id), max_saved_per_run).and_then(parse_json).value_or(Json());
  return member(preview, "v") == saved_preview_version ? std::move(preview) : Json::object();
}

}  // namespace opkit
