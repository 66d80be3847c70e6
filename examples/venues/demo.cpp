// The model here is scripted: its calls are fixed, and its answer is put together from their real results.
#include "demo.hpp"

#include <cstdio>
#include <ctime>
#include <opkit/agent.hpp>

namespace {

using opkit::Json;

std::string tomorrow() {
  const std::time_t then = std::time(nullptr) + (std::time_t{24} * 3600);
  std::tm day{};
  std::string text(std::size("2027-06-30"), '\0');
  text.resize(std::strftime(text.data(), text.size(), "%Y-%m-%d", localtime_r(&then, &day)));
  return text;
}

std::string answer_from(const opkit::Conversation& so_far) {
  std::string answer = "(scripted answer)";
  for (const auto& result : so_far.exchanges.at(1).results) {
    const Json& pub = result.data.value();
    answer += ' ' + pub.at("pub").get<std::string>() + (pub.at("fits") == true ? " fits" : " does not fit") +
              ": it holds " + pub.at("capacity").dump() + '.';
  }
  const auto& sums = so_far.exchanges.at(2).results;
  return answer + " Catering costs " + std::to_string(sums.at(0).data.value().at("total_pounds").get<int>()) +
         " pounds. Bookings close in " + sums.at(1).data.value().at("hours_left").dump() + " hours.";
}

opkit::ModelTurn script(const opkit::Conversation& so_far) {
  switch (so_far.exchanges.size()) {
    case 0: return {.calls = {{"search", R"({"query": "vegan"})"}}};
    case 1:
      return {.calls = {{"check_pub", R"({"pub": "The Albanach", "guests": 160, "vegan": true})"},
                        {"check_pub", R"({"pub": "The Bow Bar", "guests": 160, "vegan": true})"}}};
    case 2:
      return {.calls = {{"catering_cost", R"({"guests": 160, "per_head": 35})"},
                        {"hours_left", Json{{"date", tomorrow()}}.dump()}}};
    default: return {.text = answer_from(so_far)};
  }
}

void show_progress(const Json& event) { (void)std::fputs(opkit::describe_event(event).c_str(), stderr); }

}  // namespace

int run_demo(const opkit::Toolbox& toolbox) {
  const auto run = opkit::run_agent(opkit::scripted_model("venues-demo", script), toolbox,
                                    "Find a pub with vegan food for 160 guests tomorrow. What does it cost "
                                    "at 35 pounds a head, and how long "
                                    "can we still book?",
                                    {.on_event = show_progress});
  const bool answered = run.outcome == opkit::Outcome::ok;
  (void)std::fputs(((answered ? run.answer : run.message) + '\n').c_str(), answered ? stdout : stderr);
  return opkit::traits(run.outcome).exit_code;
}
