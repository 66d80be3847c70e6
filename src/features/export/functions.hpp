#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "opkit/op.hpp"

namespace opkit {

enum class FunctionFormat : std::uint8_t { openai, openai_responses, anthropic };

struct NamedFormat {
  FunctionFormat format;
  std::string_view name;
};

inline constexpr auto function_formats = std::to_array<NamedFormat>({
    {FunctionFormat::openai, "openai"},
    {FunctionFormat::openai_responses, "openai-responses"},
    {FunctionFormat::anthropic, "anthropic"},
});

/// Why the op's definition has `"strict": false` in every format; empty where it can be strict.
std::string_view obstacle_to_strictness(const Op& op);

/// The `tools` array of one request: a strict definition for each op, in order, within the vendor's subset
/// of JSON Schema. A limit that the subset lacks stays in the description, and the pipeline enforces it.
/// An op that no longer fits Anthropic's budgets for a request has `"strict": false`.
Json function_definitions(const Catalog& catalog, FunctionFormat format);

}  // namespace opkit
