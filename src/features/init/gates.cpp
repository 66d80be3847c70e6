#include "features/init/gates.hpp"

#include <tuple>

#include "core/base/scanning.hpp"
#include "features/init/tasks.hpp"

namespace opkit::init {
namespace {

bool has_any(const trace::Stage& command, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return command.has(word); });
}

bool is_unfit(const trace::Stage& command) {
  const std::string worker = worker_of(command);
  return has_any(command, {"--watch", "--watch=true", "--watchAll", "--watchAll=true", "--fix", "--write",
                           "publish", "deploy"}) ||
         is_one_of(worker, {"nodemon", "ptw", "watchexec", "entr", "cargo watch", "cypress open"}) ||
         (is_one_of(worker, {"tsc", "mocha", "vitest", "ava", "gofmt", "goimports"}) && command.has("-w")) ||
         (worker == "vitest" && has_any(command, {"watch", "dev", "--ui"}));
}

// Why a confined run of this command cannot be expected to pass, or to end.
std::string_view obstacle_in(const trace::Stage& command) {
  const std::string worker = worker_of(command);
  if (is_one_of(worker, {"docker", "docker-compose", "podman"})) return "it starts containers";
  if (is_one_of(worker, {"install", "ci", "sync", "pip install", "pip3 install", "go install", "go get",
                         "cargo install", "tox", "nox", "pre-commit", "curl", "wget"}) &&
      command.program() != "install")
    return "it may need the network";
  if ((worker == "karma start" && !command.has("--single-run")) ||
      (worker == "ng test" && !has_any(command, {"--watch=false", "--no-watch"})))
    return "it may keep watching";
  return {};
}

// The first word of a task's name: `test` for test:unit and for tests.
std::string family_of(const DraftOp& op) {
  const std::string word = op.task.substr(0, op.task.find('-'));
  return word == "tests" ? "test" : word;
}

struct GateCandidate {
  DraftOp* op;
  const Section* section;
  Reach reach;
  std::set<std::string> workers;

  [[nodiscard]] bool is_variant() const { return contains(op->task, "-"); }
  [[nodiscard]] bool is_projects_own() const { return !reach.tasks.empty(); }
  [[nodiscard]] bool covers_command_of(const GateCandidate& other) const {
    return is_projects_own() && !other.is_projects_own() && !other.reach.commands.empty() &&
           workers.contains(worker_of(other.reach.commands.back()));
  }
  // The project's own task knows its flags, but most expect a virtual environment to be active.
  [[nodiscard]] int rank() const {
    if (contains(op->run.front(), "venv/")) return 0;
    return is_projects_own() ? 1 : 2;
  }
};

GateCandidate candidate_for(const std::vector<Section>& sections, const Section& section, DraftOp& op) {
  GateCandidate candidate{&op, &section, reach_of(sections, op)};
  for (const auto& command : candidate.reach.commands) candidate.workers.insert(worker_of(command));
  return candidate;
}

template <class Set>
bool overlap(const Set& some, const Set& others) {
  return std::ranges::any_of(some, [&](const auto& one) { return others.contains(one); });
}

bool repeats(const GateCandidate& next, const GateCandidate& gate) {
  if (!next.is_projects_own() || !gate.is_projects_own())
    return next.covers_command_of(gate) || gate.covers_command_of(next);
  return overlap(next.reach.checks, gate.reach.checks) ||
         (next.section == gate.section && !gate.is_variant() && family_of(*next.op) == family_of(*gate.op));
}

std::string reason_against(const GateCandidate& next, const std::vector<const GateCandidate*>& gates) {
  for (const auto& command : next.reach.commands) {
    if (const auto obstacle = obstacle_in(command); !obstacle.empty()) return std::string(obstacle);
  }
  for (const auto* gate : gates) {
    if (repeats(next, *gate)) return fmt::format("it overlaps `{}`", gate->op->name);
  }
  const bool is_special = std::ranges::any_of(split(next.op->task, '-'), [](std::string_view word) {
    return is_one_of(word, {"cov", "cover", "coverage", "e2e", "bench", "browser"});
  });
  return is_special ? "it is no everyday check" : "";
}

}  // namespace

void drop_unfit_ops(std::vector<Section>& sections) {
  for (auto& section : sections) {
    std::erase_if(section.ops, [&](const DraftOp& op) {
      return std::ranges::any_of(reach_of(sections, op).commands, is_unfit);
    });
  }
}

void choose_gates(std::vector<Section>& sections) {
  std::vector<GateCandidate> candidates;
  for (auto& section : sections) {
    for (auto& op : section.ops) {
      if (op.check) candidates.push_back(candidate_for(sections, section, op));
    }
  }
  // A task that covers others goes before them.
  std::ranges::sort(candidates, {}, [](const GateCandidate& each) {
    return std::tuple(each.rank(), each.is_variant(), -std::ssize(each.reach.checks),
                      each.op->task == "tests", std::ssize(each.reach.tasks), each.section, each.op);
  });
  std::vector<const GateCandidate*> gates;
  for (const auto& next : candidates) {
    if (const std::string reason = reason_against(next, gates); !reason.empty()) {
      next.op->check = false;
      next.op->remarks.push_back(fmt::format("Not a gate, since {}.", reason));
      continue;
    }
    // Side by side, both would build the same files.
    for (const auto* gate : gates) {
      if (overlap(next.reach.tasks, gate->reach.tasks)) next.op->needs.push_back(gate->op->name);
    }
    gates.push_back(&next);
  }
}

}  // namespace opkit::init
