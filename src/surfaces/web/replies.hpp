#pragma once

#include <deque>
#include <mutex>
#include <string>

#include "opkit/json.hpp"
#include "opkit/outcome.hpp"

namespace opkit::web {

/// The replies to the page's latest calls, by the ticket that it gave each. A page that is loaded again has
/// lost its request, and finds its call here. Every member is thread-safe.
class Replies {
 public:
  void expect(const std::string& ticket);
  void keep(const std::string& ticket, const Result<Json>& reply);
  /// Null while the reply is still to come.
  Result<Json> find(const std::string& ticket);

 private:
  struct Entry {
    std::string ticket;
    Result<Json> reply{tl::in_place};
  };

  std::mutex mutex_;
  std::deque<Entry> entries_;
};

}  // namespace opkit::web
