#include "features/audit/observation.hpp"

namespace opkit::audit {

std::string Observation::ending() const {
  switch (end) {
    case End::exited: return fmt::format("exit {}", code);
    case End::signalled: return fmt::format("killed by signal {}", code);
    case End::waiting: return "still waiting after " + format_duration(duration);
    case End::busy: return "still running after " + format_duration(duration);
    case End::flooded: return "stopped after printing " + format_size(out.size() + err.size());
    case End::not_run: break;
  }
  return "not run";
}

std::string Observation::summary() const {
  const auto start = [](std::string_view text) { return text.empty() ? "empty" : in_quotes(trim(text)); };
  return fmt::format("{}, stdout {}, stderr {}", ending(), start(out), start(err));
}

std::string_view Observation::setting() const {
  switch (wiring) {
    case Wiring::silent_input: return "with an open, silent stdin";
    case Wiring::closed_output: return "with stdout closed by its reader";
    case Wiring::terminal: return "at a terminal";
    case Wiring::pipes: break;
  }
  return "without a terminal";
}

Verdict Observation::passes(std::string seen) const { return {{}, Status::pass, argv, std::move(seen), {}}; }

Verdict Observation::fails(std::string seen, std::string fix) const {
  return {{}, Status::fail, argv, std::move(seen), std::move(fix)};
}

Verdict Observation::settles_nothing(std::string seen, std::string fix) const {
  return {{}, Status::untested, argv, std::move(seen), std::move(fix)};
}

}  // namespace opkit::audit
