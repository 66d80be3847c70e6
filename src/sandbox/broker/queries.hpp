#pragma once

#include <optional>

#include "sandbox/broker/read_rules.hpp"
#include "sandbox/linux/path_queries.hpp"

namespace opkit::broker {

/// Serves `path_queries`. One that the kernel would answer alike goes back to it. A thread that swaps the
/// path then gains nothing that Landlock forbids, so only attributes, which it does not guard, never go back.
class Queries {
 public:
  Queries(const Setting& setting, const Resolver& resolver, const ReadRules& read_rules)
      : setting_(setting), resolver_(resolver), read_rules_(read_rules) {}

  /// Nothing where the call has had its answer.
  std::optional<Answer> serve(const Notice& notice, const PathQuery& call, Listener& listener);

  /// The first path that a process could not enter, run or watch because it could not be traced.
  [[nodiscard]] const std::string& out_of_reach() const { return out_of_reach_; }

 private:
  struct Asked {
    const Notice& notice;
    const PathQuery& call;
    Listener& listener;
    Request request;

    /// The argument so many places after the path.
    [[nodiscard]] std::uint64_t after_path(std::size_t places) const {
      return notice.arguments.at(call.arguments.find('p') + places);
    }
  };

  // queries.cpp
  [[nodiscard]] Answer tell_current_folder(const Asked& asked) const;
  [[nodiscard]] Answer tell_link_text(const Asked& asked, const Place& place) const;
  [[nodiscard]] Answer tell_attributes(const Asked& asked, const Place& place) const;
  std::optional<Answer> serve_at(const Asked& asked, const Place& place);

  // queries_repeated.cpp
  std::optional<Answer> repeat_at(const Asked& asked, const Place& place);
  std::optional<Answer> run(const Asked& asked, const Place& place);
  Answer give_up(const Place& place, int error);

  const Setting& setting_;
  const Resolver& resolver_;
  const ReadRules& read_rules_;
  std::string out_of_reach_;
};

}  // namespace opkit::broker
