#include "core/output/data.hpp"

#include <algorithm>
#include <numeric>

#include "core/base/json.hpp"
#include "core/base/text.hpp"
#include "core/op/output_schema.hpp"

namespace opkit {
namespace {

std::size_t json_size(const Json& value) { return dump_json(value).size(); }

class DataCutter {
 public:
  // False where not even an empty shell of it fits.
  bool fit(Json& value, std::size_t budget, const std::string& place) {
    constexpr std::size_t brackets = 2;
    if (!value.is_structured() || budget < brackets) return false;
    const auto before = value.size();
    value.is_array() ? fit_array(value, budget - brackets, place)
                     : fit_object(value, budget - brackets, place);
    const auto omitted = before - value.size();
    cut.omitted += omitted;
    if (omitted > most_omitted_) {
      most_omitted_ = omitted;
      cut.place = place.empty() ? "." : place;
    }
    return true;
  }

  DataCut cut;

 private:
  void fit_array(Json& array, std::size_t room, const std::string& place) {
    std::size_t kept = 0;
    for (std::size_t used = 0; kept < array.size(); ++kept) {
      used += json_size(array[kept]) + (kept > 0 ? 1 : 0);
      if (used > room) break;
    }
    if (kept == 0 && !array.empty() && fit(array[0], room, (place.empty() ? "." : place) + "[0]")) kept = 1;
    array.get_ref<Json::array_t&>().resize(kept);
  }

  // Small members, such as a total or a status, stay whole, and the large ones share what is left.
  void fit_object(Json& object, std::size_t room, const std::string& place) {
    constexpr std::size_t least_share = 64;
    std::vector<std::pair<std::string, Json>> members;
    std::vector<std::size_t> sizes;
    for (auto& [key, value] : object.get_ref<Json::object_t&>()) {
      sizes.push_back(json_size(key) + json_size(value) + 2);
      members.emplace_back(key, std::move(value));
    }
    std::vector<std::size_t> order(members.size());
    std::iota(order.begin(), order.end(), 0);
    // With too many members for a share each, the first ones stay, as in an array.
    const bool sharing = members.size() * least_share <= room || members.size() <= 4;
    if (sharing) std::ranges::sort(order, {}, [&](std::size_t i) { return std::pair(sizes[i], i); });
    std::vector<bool> kept(members.size());
    for (std::size_t at = 0; at < order.size(); ++at) {
      auto& [key, value] = members[order[at]];
      const std::size_t share = sharing && value.is_structured() ? room / (order.size() - at) : room;
      const std::size_t overhead = json_size(key) + 2;
      const bool whole = sizes[order[at]] <= share;
      kept[order[at]] =
          whole || (sharing && share > overhead && fit(value, share - overhead, place + '.' + key));
      if (kept[order[at]]) room -= whole ? sizes[order[at]] : overhead + json_size(value);
    }
    object = Json::object();
    for (std::size_t i = 0; i < members.size(); ++i) {
      if (kept[i])
        object.get_ref<Json::object_t&>().emplace_back(std::move(members[i].first),
                                                       std::move(members[i].second));
    }
  }

  std::uint64_t most_omitted_ = 0;
};

}  // namespace

void DataReader::add(std::string_view bytes) {
  blank_ = blank_ && trim(bytes).empty();
  while (!bytes.empty() && !too_large_ && !error_) {
    const auto end = format_ == OutputFormat::jsonl ? bytes.find('\n') : std::string_view::npos;
    pending_ += bytes.substr(0, end);
    too_large_ = pending_.size() > max_parsed_size;
    if (end == std::string_view::npos || too_large_) return;
    end_line();
    bytes.remove_prefix(end + 1);
  }
}

void DataReader::end_line() {
  ++lines_;
  auto value = trim(pending_).empty() ? std::nullopt : std::optional(parse_exact_json(pending_));
  pending_.clear();
  if (!value) return;
  if (!*value) {
    error_ = Error{Outcome::bad_output,
                   fmt::format("line {} of the output is {}", lines_, value->error().message)};
  } else if (const auto broken = **value ? find_violation(schema_, ***value) : std::nullopt) {
    error_ = Error{Outcome::bad_output,
                   fmt::format("line {} of the output breaks its schema: {}", lines_, *broken)};
  } else if (values_size_ > budget_ && (**value || schema_.is_null())) {
    ++dropped_;
  } else if (auto& exact = **value) {
    values_size_ += json_size(*exact) + 1;
    values_.push_back(std::move(*exact));
  } else {
    inexact_ = true;
  }
}

Result<std::optional<Json>> DataReader::finish() {
  if (too_large_) return std::optional<Json>();
  if (format_ == OutputFormat::json) {
    auto value = parse_exact_json(pending_);
    if (!value) return fail(Outcome::bad_output, "the output is " + value.error().message);
    if (const auto broken = *value ? find_violation(schema_, **value) : std::nullopt)
      return fail(Outcome::bad_output, "the output breaks its schema: " + *broken);
    return value;
  }
  if (!error_) end_line();
  if (error_) return fail(*error_);
  if (inexact_) return std::optional<Json>();
  return std::optional<Json>(std::in_place, std::move(values_));
}

std::string DataReader::obstacle() const {
  return too_large_ ? "a value of over " + format_size(max_parsed_size) : "an integer beyond 64 bits";
}

DataCut cut_data(Json& value, std::size_t budget) {
  if (json_size(value) <= budget) return {};
  DataCutter cutter;
  if (cutter.fit(value, budget, "")) return cutter.cut;
  value = nullptr;
  return {1, "."};
}

}  // namespace opkit
