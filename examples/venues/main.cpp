// Three C++ functions beside the grep op of opkit.toml. To a model they all look alike.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <opkit/opkit.hpp>

#include "demo.hpp"

namespace {

using opkit::Arg;
using opkit::Json;
using opkit::Outcome;
using opkit::Result;

std::string lower(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

std::string name_in(const std::string& notes) { return notes.substr(0, notes.find(" | ")); }

Result<std::string> notes_on(const std::string& pub) {
  std::ifstream file(VENUES_FOLDER "/venues.txt");
  if (!file) return opkit::fail(Outcome::unavailable, "cannot read venues.txt");
  std::string found;
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with('#') || lower(name_in(line)).find(lower(pub)) == std::string::npos) continue;
    if (!found.empty()) return opkit::fail(Outcome::invalid, "several pubs match", "give the whole name");
    found = line;
  }
  if (found.empty()) return opkit::fail(Outcome::not_found, "no pub has that name", "search the notes");
  return found;
}

Result<Json> check_pub(const std::string& pub, int guests, bool vegan) {
  return notes_on(pub).map([&](const std::string& notes) {
    const int capacity = std::stoi(notes.substr(notes.find("capacity ") + std::size("capacity")));
    const bool has_vegan = notes.find("vegan options") != std::string::npos;
    return Json{{"pub", name_in(notes)},
                {"fits", guests <= capacity && (has_vegan || !vegan)},
                {"capacity", capacity},
                {"vegan_options", has_vegan}};
  });
}

Json catering_cost(int guests, double per_head) {
  return {{"guests", guests}, {"total_pounds", std::round(guests * per_head * 100) / 100}};
}

Result<Json> hours_left(const std::string& date) {
  std::tm cut_off{.tm_hour = 17, .tm_isdst = -1};
  const bool is_read = strptime(date.c_str(), "%Y-%m-%d", &cut_off) != nullptr;
  const int day = cut_off.tm_mday;
  const double hours = std::difftime(std::mktime(&cut_off), std::time(nullptr)) / 3600;
  if (!is_read || cut_off.tm_mday != day) return opkit::fail(Outcome::invalid, "there is no day " + date);
  return Json{{"hours_left", std::max(0.0, std::floor(hours * 10) / 10)}, {"passed", hours <= 0}};
}

Result<opkit::Toolbox> open_venues() {
  const auto guests = Arg("guests", "How many people come").min(1).max(10'000);
  auto toolbox = opkit::Toolbox::open(VENUES_FOLDER);
  for (const auto& function : {
           opkit::Function("check_pub", "Say whether a pub fits a party",
                           {Arg("pub", "Its name"), guests, Arg("vegan", "Vegan food is needed")}, check_pub),
           opkit::Function("catering_cost", "Work out what the food costs",
                           {guests, Arg("per_head", "Pounds for each guest").min(0).max(1000)},
                           catering_cost),
           opkit::Function("hours_left", "Hours until bookings close, at 5 PM Edinburgh time on a date",
                           {Arg("date", "As 2027-06-30").pattern("[0-9]{4}-[0-9]{2}-[0-9]{2}")}, hours_left),
       }) {
    if (!toolbox) break;
    if (const auto added = toolbox->add(function); !added) return opkit::fail(added.error());
  }
  return toolbox;
}

}  // namespace

int main(int argc, char** argv) {
  // British time as a rule, which needs no time zone database. No other thread runs yet.
  setenv("TZ", "GMT0BST,M3.5.0/1,M10.5.0", 1);  // NOLINT(concurrency-mt-unsafe)
  const auto toolbox = open_venues();
  if (!toolbox) {
    (void)std::fputs(opkit::CallResult::from(toolbox.error()).brief().c_str(), stderr);
    return opkit::traits(toolbox.error().outcome).exit_code;
  }
  if (argc == 2 && std::string_view(argv[1]) == "demo") return run_demo(*toolbox);
  return opkit::run_program(argc, argv,
                            {.name = "venues",
                             .description = "Plan an event; `venues demo` lets a scripted model do it",
                             .toolbox = *toolbox});
}
