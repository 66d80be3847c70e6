#pragma once

#include <string>
#include <string_view>

#include "core/base/text.hpp"
#include "core/output/masker.hpp"
#include "core/store/context.hpp"

// Stored secrets belong to one workspace, so that trusting another's op cannot hand them over.
namespace opkit {

inline constexpr std::size_t max_secret_size = std::size_t{64} * 1024;

/// Whether `name` and `value` could be stored. Errors are `invalid`.
Result<void> check_secret_name(std::string_view name);
Result<void> check_secret_value(std::string_view value);

Result<void> store_secret(const Context& context, const std::string& name, std::string_view value);
/// One that is not stored is `not_found`.
Result<void> remove_secret(const Context& context, const std::string& name);
Result<Strings> stored_secret_names(const Context& context);
/// All of them, for masking. None where there is no state folder.
Result<Secrets> stored_secrets(const Context& context);

/// Those of them that are at hand, for masking a call that will not run.
Secrets available_secrets(const Context& context, const Strings& names);

/// Local model servers take a stand-in such as "ollama" for a key. Masking that would garble ordinary text.
Secrets without_stand_ins(Secrets keys);

/// From the caller's environment, else from the store. A missing one is `unavailable`.
Result<Secrets> find_secrets(const Context& context, const Strings& names);

}  // namespace opkit
