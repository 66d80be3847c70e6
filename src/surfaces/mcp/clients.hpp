#pragma once

#include <string_view>

#include "call/settings.hpp"

// What the known agent hosts do to a result before their model sees it. scripts/test-hosts checks each row.
namespace opkit::mcp {

struct Client {
  std::string_view name;  ///< As in its `clientInfo`.
  Fullness fullness = nullptr;
  bool shows_both_forms_of_errors = false;  ///< The text and the structured result.
  bool structure_hides_images = false;      ///< It drops all content of a structured result.
  bool knows_resource_links = true;         ///< Set by its revision, not by its name.
};

/// An unknown client is taken to show everything, once.
Client find_client(std::string_view name);

/// The `_meta` of a tool whose output has this budget, or null if it needs none.
Json size_declaration(std::size_t max_output);

}  // namespace opkit::mcp
