#include "call/toolbox.hpp"

#include <algorithm>
#include <mutex>

#include "call/pipeline.hpp"
#include "call/standing.hpp"
#include "core/base/files.hpp"
#include "core/manifest/manifest.hpp"
#include "core/op/definition.hpp"
#include "core/store/pinned_context.hpp"
#include "opkit/detail/parameters.hpp"
#include "sandbox/policy/advice.hpp"

namespace opkit {

struct Toolbox::State {
  Context context;
  bool reads_manifest = false;
  std::string name;  // With the description, it replaces the manifest's.
  std::string description;

  std::mutex mutex;
  std::vector<Op> added;
  std::shared_ptr<const Catalog> catalog;
  std::optional<Error> fault;
  bool added_since = false;
  Strings files;
  Strings stamps;

  [[nodiscard]] Strings stamps_now() const {
    Strings now;
    for (const auto& file : files) now.push_back(stamp_of(file));
    return now;
  }

  [[nodiscard]] Result<Manifest> load() const {
    const bool has_manifest = reads_manifest && link_status_of(join_path(context.workspace, manifest_name));
    auto manifest = has_manifest ? load_manifest(context.workspace) : Manifest{};
    if (!manifest) return manifest;
    for (const auto& op : added) {
      if (const auto taken = manifest->catalog.find(op.name)) {
        return fail(Outcome::bad_config,
                    fmt::format("{}: the program already has an op named {}", (*taken)->origin, op.name),
                    "rename one of them");
      }
    }
    if (!name.empty()) manifest->catalog.name = name;
    if (!description.empty()) manifest->catalog.description = description;
    manifest->catalog.ops.insert(manifest->catalog.ops.end(), added.begin(), added.end());
    return manifest;
  }

  Result<std::shared_ptr<const Catalog>> current_catalog() {
    Strings now = stamps_now();
    // A broken manifest is read each time: the fix may be in a pack that is not yet among the files.
    if (catalog && !fault && !added_since && now == stamps) return catalog;
    auto manifest = load();
    if (!manifest && (!catalog || added_since)) return fail(manifest.error());
    stamps = std::move(now);
    fault = manifest ? std::nullopt : std::optional(manifest.error());
    if (!manifest) return catalog;
    if (!manifest->files.empty()) {
      files = std::move(manifest->files);
      stamps = std::move(manifest->stamps);
    }
    added_since = false;
    catalog = std::make_shared<const Catalog>(std::move(manifest->catalog));
    return catalog;
  }
};

Toolbox::Toolbox() : state_(std::make_shared<State>()) {
  state_->context = locate_context(".").value_or(Context{.start = "/", .workspace = "/"});
  state_->context.workspace = state_->context.start;
  state_->context.keeps_records = false;
}

Toolbox::Toolbox(std::shared_ptr<State> state) : state_(std::move(state)) {}

Result<Toolbox> Toolbox::open(const std::string& folder) { return open_pinned(folder, {}); }

struct ToolboxAccess {
  static Toolbox::State& state_of(const Toolbox& toolbox) { return *toolbox.state_; }
  static Toolbox make() { return Toolbox(std::make_shared<Toolbox::State>()); }
};

Result<Toolbox> open_pinned(const std::string& folder, const std::string& workspace) {
  auto context = pinned_context(folder, workspace);
  if (!context) return fail(context.error());
  Toolbox toolbox = ToolboxAccess::make();
  auto& state = ToolboxAccess::state_of(toolbox);
  state.context = std::move(*context);
  state.reads_manifest = true;
  state.files = {join_path(state.context.workspace, manifest_name)};
  return toolbox;
}

const Context& context_of(const Toolbox& toolbox) { return ToolboxAccess::state_of(toolbox).context; }

Toolbox toolbox_for_program(const Toolbox& toolbox, std::string name, std::string description,
                            bool keep_records) {
  Toolbox made = ToolboxAccess::make();
  auto* const state = &ToolboxAccess::state_of(made);
  auto& original = ToolboxAccess::state_of(toolbox);
  const std::scoped_lock lock(original.mutex);
  state->context = original.context;
  state->context.keeps_records = keep_records;
  state->context.run_command = name;
  state->reads_manifest = original.reads_manifest;
  state->name = std::move(name);
  state->description = std::move(description);
  state->added = original.added;
  state->files = original.files;
  return made;
}

Result<void> Toolbox::add(Op op) {
  op.origin.clear();
  if (const auto* wrong = op.handler.target<detail::Misdeclaration>())
    return fail(Outcome::bad_config, fmt::format("op {}: {}", in_quotes(op.name), wrong->message));
  if (const auto flaw = find_flaw(op)) {
    return fail(Outcome::bad_config, fmt::format("op {}: {}", in_quotes(op.name), flaw->message), flaw->hint);
  }
  const std::scoped_lock lock(state_->mutex);
  const auto same_name = [&](const Op& other) { return other.name == op.name; };
  // Not read again for each op that is added.
  if (!state_->catalog || state_->stamps_now() != state_->stamps) std::ignore = state_->current_catalog();
  if (std::ranges::any_of(state_->added, same_name) ||
      (state_->catalog && std::ranges::any_of(state_->catalog->ops, same_name))) {
    return fail(Outcome::bad_config, "there is already an op named " + op.name, "rename one of them");
  }
  state_->added.push_back(std::move(op));
  state_->added_since = true;
  return {};
}

Result<std::shared_ptr<const Catalog>> Toolbox::catalog() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->current_catalog();
}

Result<std::shared_ptr<const Op>> Toolbox::find(std::string_view op) const {
  const auto ops = catalog();
  if (!ops) return fail(ops.error());
  return (*ops)->find(op).map([&](const Op* found) { return std::shared_ptr<const Op>(*ops, found); });
}

std::optional<Error> Toolbox::manifest_fault() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->fault;
}

CallResult Toolbox::call(std::string_view op, const Json& arguments, const CallOptions& options) const {
  return call_op(*this, op, arguments, settings_for(options));
}

CallResult Toolbox::exec(const AdHocCommand& command, const CallOptions& options) const {
  return call_op(state_->context, ad_hoc_request(state_->context, command), settings_for(options));
}

CallResult call_op(const Toolbox& toolbox, std::string_view op, const Json& arguments,
                   const CallSettings& options) {
  const auto request = op_request(toolbox, op, arguments);
  const Context& context = context_of(toolbox);
  return request ? call_op(context, *request, options) : refuse_call(context, op, request.error(), options);
}

CallResult call_command(const Toolbox& toolbox, const AdHocCommand& command, const CallSettings& options) {
  Request own = ad_hoc_request(context_of(toolbox), command);
  if (options.surface == shell_op_name) {
    auto op = std::make_shared<Op>(*own.op);
    op->origin = shell_op_name;
    own.op = std::move(op);
  }
  const auto request = owners_request(context_of(toolbox), std::move(own));
  CallSettings settings = options;
  {
    // The pipeline finds the manifest's secrets by itself, but not those of the ops that a program has added.
    auto& state = ToolboxAccess::state_of(toolbox);
    const std::scoped_lock lock(state.mutex);
    for (const auto& op : state.added) {
      std::ranges::copy_if(
          op.grants.secrets, std::back_inserter(settings.unset_env),
          [&](const std::string& name) { return !asks_for_variable(request.op->grants, name); });
    }
  }
  return call_op(context_of(toolbox), request, settings);
}

CallResult refuse_call(const Toolbox& toolbox, std::string_view op, Error error,
                       const CallSettings& options) {
  const auto known = toolbox.find(op);
  return refuse_call(context_of(toolbox), op, std::move(error), options,
                     known ? (*known)->grants.secrets : Strings());
}

}  // namespace opkit
