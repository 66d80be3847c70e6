// Compiles fmt's engine once, so that every other file needs only the light <fmt/core.h>.
#include <fmt/format-inl.h>

namespace fmt::detail {
template auto thousands_sep_impl(locale_ref) -> thousands_sep_result<char>;
template auto decimal_point_impl(locale_ref) -> char;
}  // namespace fmt::detail
