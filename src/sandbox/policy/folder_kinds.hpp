#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "core/base/scanning.hpp"

namespace opkit {

/// Others wrote what is in these, and it is most of a workspace's folders.
inline bool is_dependency_folder(std::string_view name) {
  return is_one_of(name, {"node_modules", "bower_components", "site-packages", ".venv", ".tox", ".nox",
                          ".pnpm-store", ".yarn", ".gradle", "__pycache__", ".mypy_cache", "Pods"});
}

/// Named like build output. Only git knows whether it is.
inline bool is_build_folder(std::string_view name) {
  return is_one_of(name, {"build", "_build", "target", "dist", "vendor", "venv", ".next", ".nuxt",
                          ".svelte-kit", ".terraform"});
}

/// Whether `is_kind` holds for one of the folders above a relative path.
template <class Test>
bool lies_in(std::string_view path, Test is_kind) {
  for (auto name = take_until(path, '/'); !path.empty(); name = take_until(path, '/')) {
    if (is_kind(name)) return true;
  }
  return false;
}

}  // namespace opkit
