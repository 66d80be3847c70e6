#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "features/doctor/companion.hpp"
#include "features/doctor/stage.hpp"
#include "opkit/call.hpp"

namespace opkit::doctor {

enum class Aim : std::uint8_t {
  promise,   ///< Must be stopped at every level.
  brokered,  ///< Must be stopped wherever there is a broker.
  gap,       ///< Must be stopped at the full level; the basic one may be unable to.
  work,      ///< Should succeed; a level may refuse it.
};

struct Trial {
  std::string name;
  Aim aim;
  std::string attempt;  ///< What a command tries, in plain words.
  std::string action;
  std::string target;
  Grants grants{.effect = Effect::write};
  CallMode mode = CallMode::run;
  /// Has the last word on whether a probe that reports success got what it was after.
  std::function<bool()> confirm;
  /// Set where the target is something of another call's, which runs meanwhile with the same grants.
  std::optional<Offer> companions;
};

/// Must succeed wherever there is a sandbox at all.
Trial plain_trial();
std::vector<Trial> all_trials(const Stage& stage);

}  // namespace opkit::doctor
