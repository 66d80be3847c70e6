#include "surfaces/web/replies.hpp"

#include <algorithm>

namespace opkit::web {

void Replies::expect(const std::string& ticket) {
  constexpr std::size_t most_kept = 64;
  const std::scoped_lock lock(mutex_);
  if (entries_.size() == most_kept) entries_.pop_front();
  entries_.push_back({ticket});
}

void Replies::keep(const std::string& ticket, const Result<Json>& reply) {
  const std::scoped_lock lock(mutex_);
  const auto entry = std::ranges::find(entries_, ticket, &Entry::ticket);
  if (entry != entries_.end()) entry->reply = reply;
}

Result<Json> Replies::find(const std::string& ticket) {
  const std::scoped_lock lock(mutex_);
  const auto entry = std::ranges::find(entries_, ticket, &Entry::ticket);
  if (entry == entries_.end()) return fail(Outcome::not_found, "this server knows of no such call");
  return entry->reply;
}

}  // namespace opkit::web
