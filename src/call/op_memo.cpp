#include "call/op_memo.hpp"

#include "core/base/digest.hpp"
#include "core/base/files.hpp"
#include "core/base/json.hpp"
#include "core/op/definition.hpp"
#include "sandbox/policy/memo.hpp"

namespace opkit {
namespace {

// The name may be anything that a caller typed.
std::string op_memo_name(std::string_view op) { return "ops/" + digest(op); }

// The built-in packs are part of the program.
std::string this_program() { return stamp_of("/proc/self/exe"); }

}  // namespace

std::optional<Op> remembered_op(const Site& site, std::string_view name) {
  // A small manifest has no memos, and pays for no more than this.
  if (!require_state(site) || !exists(site.workspace_state + "/ops")) return std::nullopt;
  const auto answers = current_answers(site, op_memo_name(name), this_program());
  if (!answers || answers->size() != 1) return std::nullopt;
  const Json stored = parse_json(answers->front()).value_or(Json());
  auto op = op_from_definition(member(stored, "definition"));
  if (!op || definition_json(*op) != member(stored, "definition")) return std::nullopt;
  op->origin = text_member(stored, "origin");
  op->editable = member(stored, "editable") != false;
  return op;
}

void remember_op(const Site& site, const Op& op, Strings files, Strings stamps) {
  if (!require_state(site)) return;
  const Json stored{{"definition", definition_json(op)}, {"origin", op.origin}, {"editable", op.editable}};
  save_memo(site, op_memo_name(op.name), this_program(),
            {.sources = std::move(files), .stamps = std::move(stamps), .answers = {dump_json(stored)}});
}

}  // namespace opkit
