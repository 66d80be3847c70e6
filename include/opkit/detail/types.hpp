#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <unordered_map>
#include <vector>

#if __has_include(<boost/describe.hpp>)
#include <boost/describe.hpp>
#endif

// The kinds of type that parameters and results are made of.
namespace opkit::detail {

template <class T, class... Others>
inline constexpr bool is_any_of = (std::is_same_v<T, Others> || ...);

template <class T, template <class...> class Template>
inline constexpr bool is_instance = false;
template <template <class...> class Template, class... Parameters>
inline constexpr bool is_instance<Template<Parameters...>, Template> = true;

template <class T>
concept Integer = std::is_integral_v<T> && !is_any_of<T, bool, char, wchar_t, char8_t, char16_t, char32_t>;

template <class T>
concept Text = is_any_of<T, std::string, std::string_view, std::filesystem::path>;

template <class T>
concept Optional = is_instance<T, std::optional>;

template <class T>
concept List = is_instance<T, std::vector>;

template <class T>
concept Map = (is_instance<T, std::map> || is_instance<T, std::unordered_map>) &&
              std::is_same_v<typename T::key_type, std::string>;

template <class... Items>
struct TypeList {};

// A program that describes no type needs no Boost.
#if __has_include(<boost/describe.hpp>)
template <class T>
using Enumerators = boost::mp11::mp_rename<boost::describe::describe_enumerators<T>, TypeList>;
template <class T>
using Members = boost::mp11::mp_rename<
    boost::describe::describe_members<T, boost::describe::mod_public | boost::describe::mod_inherited>,
    TypeList>;
#else
template <class T>
using Enumerators = typename T::needs_boost_describe;
template <class T>
using Members = typename T::needs_boost_describe;
#endif

template <class T>
concept Enum = std::is_enum_v<T> && requires { typename Enumerators<T>; };

template <class T>
concept Struct = std::is_class_v<T> && requires { typename Members<T>; };

template <class T, class Member>
using MemberType = std::remove_cvref_t<decltype(std::declval<T&>().*Member::pointer)>;

template <class... Items, class Visit>
constexpr void for_each(TypeList<Items...> /*list*/, [[maybe_unused]] Visit visit) {
  (visit(Items()), ...);
}

/// A trailing underscore lets a member or an enumerator be named like a keyword, as in `new_`.
inline std::string name_in_json(std::string_view name) {
  return std::string(name.ends_with('_') ? name.substr(0, name.size() - 1) : name);
}

template <class T>
std::vector<std::string> enumerator_names() {
  std::vector<std::string> names;
  detail::for_each(Enumerators<T>(),
                   [&](auto enumerator) { names.push_back(name_in_json(enumerator.name)); });
  return names;
}

}  // namespace opkit::detail
