#include "features/trace/history.hpp"

#include <algorithm>
#include <utility>

namespace opkit::trace {

Identity identity_from(std::initializer_list<std::uint64_t> parts) {
  if (*parts.begin() == 0) return 0;
  constexpr std::uint64_t odd_and_dense = 0x9E3779B97F4A7C15;
  Identity mixed = 0;
  for (const std::uint64_t part : parts) {
    mixed = (mixed ^ part) * odd_and_dense;
    mixed ^= mixed >> 32U;
  }
  return mixed;
}

History::Counts History::raise(Identity identity, const Counts& counts) {
  constexpr std::size_t generation = 200'000;
  if (identity == 0) return {};
  if (recent_.size() == generation) older_ = std::exchange(recent_, {});
  const auto [place, is_new] = recent_.try_emplace(identity);
  if (const auto older = is_new ? older_.find(identity) : older_.end(); older != older_.end())
    place->second = older->second;
  const Counts before = place->second;
  std::ranges::transform(before, counts, place->second.begin(), std::ranges::max);
  return before;
}

}  // namespace opkit::trace
