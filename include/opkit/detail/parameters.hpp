#pragma once

#include <cstdint>
#include <limits>
#include <utility>

#include "opkit/detail/results.hpp"

// From a parameter's type to an `Argument`, and from a validated value to the parameter.
namespace opkit::detail {

/// Gathers what is wrong with a declaration, which `Toolbox::add` then refuses. It stands in for the handler.
struct Misdeclaration {
  std::string message;
  Reply operator()(const Json& /*arguments*/, const std::stop_token& /*stop*/) const {
    return {Outcome::bad_config, {}, {}, message, {}};
  }
};

/// Takes the field for `member` out of `stated`, or makes a bare one.
Argument take_field(std::vector<Argument>& stated, std::string_view member);
/// `stated` holds the fields that no member has taken.
void refuse_fields(const std::string& owner, const std::vector<Argument>& stated, Misdeclaration& fault);
void set_enumerators(Argument& argument, const std::vector<std::string>& names, Misdeclaration& fault);
/// A member's initialiser is its default, unless it is the value that its type has anyway.
void set_initial_value(Argument& field, Json initial, const Json& of_type);
/// Null where it is absent.
const Json* find_member(const Json& object, const std::string& name);

// Narrows the stated bounds to those of the type, so that no conversion can wrap or overflow.
// The validator itself stops at 64-bit integers and finite doubles.
template <class T>
void fit_range(Argument& argument) {
  using Range = std::numeric_limits<T>;
  constexpr bool narrow = sizeof(T) < sizeof(std::int64_t);
  const auto within = [](const Json& bound) {
    return !bound.is_null() &&
           (!bound.is_number() || (bound.get<long double>() >= static_cast<long double>(Range::lowest()) &&
                                   bound.get<long double>() <= static_cast<long double>(Range::max())));
  };
  if ((narrow || std::is_unsigned_v<T>) && !within(argument.min)) argument.min = Range::lowest();
  if (narrow && !within(argument.max)) argument.max = Range::max();
}

/// False, after one static assertion, for a type that cannot be a parameter. `Outer` are the structs that it
/// lies in.
template <class T, class... Outer>
consteval bool is_parameter();

template <class T, class... Outer>
consteval bool is_item() {
  if constexpr (Struct<T>) {
    constexpr bool usable = !is_any_of<T, Outer...> && std::is_default_constructible_v<T>;
    static_assert(usable, "opkit: a parameter's struct needs a default constructor, and cannot hold itself");
    bool all = usable;
    if constexpr (usable) {
      detail::for_each(Members<T>(), [&]<class Member>(Member /*member*/) {
        all = all && is_parameter<MemberType<T, Member>, T, Outer...>();
      });
    }
    return all;
  } else {
    constexpr bool usable =
        std::is_same_v<T, bool> || Integer<T> || std::is_floating_point_v<T> || Text<T> || Enum<T>;
    static_assert(usable,
                  "opkit: a parameter must be a string, path, bool, number, or an enum or struct with a "
                  "BOOST_DESCRIBE macro, within at most an optional, a map and a vector, in that order");
    return usable;
  }
}

template <class T, bool IsWrapped>
struct Unwrapped : std::type_identity<T> {};
template <class T>
struct Unwrapped<T, true> : std::type_identity<typename T::value_type> {};
template <Map T>
struct Unwrapped<T, true> : std::type_identity<typename T::mapped_type> {};

/// The type without its optional, then without its map, then without its vector.
template <class T>
struct Shape {
  using Present = typename Unwrapped<T, Optional<T>>::type;
  using Value = typename Unwrapped<Present, Map<Present>>::type;
  using Item = typename Unwrapped<Value, List<Value>>::type;
};

template <class T, class... Outer>
consteval bool is_parameter() {
  constexpr bool lists_booleans = std::is_same_v<typename Shape<T>::Value, std::vector<bool>>;
  static_assert(!lists_booleans, "opkit: a list cannot hold booleans");
  return !lists_booleans && is_item<typename Shape<T>::Item, Outer...>();
}

template <class T>
Json initial_data(const T& value) {
  if constexpr (Struct<T>) {
    return detail::members_to_data(value);  // Its own `to_json` may use other names.
  } else {
    return detail::to_data(value);
  }
}

template <class T>
void describe(Argument& argument, Misdeclaration& fault) {
  using Item = typename Shape<T>::Item;
  argument.optional = Optional<T>;
  argument.map = Map<typename Shape<T>::Present>;
  argument.list = List<typename Shape<T>::Value>;
  std::vector<Argument> stated = std::exchange(argument.fields, {});
  if constexpr (std::is_same_v<Item, bool>) {
    argument.type = ArgumentType::boolean;
  } else if constexpr (std::is_arithmetic_v<Item>) {
    argument.type = Integer<Item> ? ArgumentType::integer : ArgumentType::number;
    fit_range<Item>(argument);
  } else if constexpr (std::is_same_v<Item, std::filesystem::path>) {
    argument.type = ArgumentType::path;
  } else if constexpr (Enum<Item>) {
    set_enumerators(argument, enumerator_names<Item>(), fault);
  } else if constexpr (Struct<Item>) {
    argument.type = ArgumentType::object;
    const Item initial = Item();
    detail::for_each(Members<Item>(), [&]<class Member>(Member member) {
      using Held = MemberType<Item, Member>;
      Argument& field = argument.fields.emplace_back(take_field(stated, member.name));
      describe<Held>(field, fault);
      set_initial_value(field, detail::initial_data(initial.*Member::pointer), detail::initial_data(Held()));
    });
  }
  refuse_fields(argument.name, stated, fault);
}

template <class T>
T parameter(const Json& object, const std::string& name);

// The value has been validated against `describe<T>`.
template <class T>
T convert(const Json& value) {
  if constexpr (Optional<T>) {
    return convert<typename T::value_type>(value);
  } else if constexpr (Text<T>) {
    return T(value.get_ref<const std::string&>());
  } else if constexpr (std::is_arithmetic_v<T>) {
    return value.get<T>();
  } else {
    T made = T();
    if constexpr (List<T>) {
      made.reserve(value.size());
      for (const auto& item : value) made.push_back(convert<typename T::value_type>(item));
    } else if constexpr (Map<T>) {
      for (const auto& [key, item] : value.get_ref<const Json::object_t&>())
        made.emplace(key, convert<typename T::mapped_type>(item));
    } else if constexpr (Enum<T>) {
      detail::for_each(Enumerators<T>(), [&](auto enumerator) {
        if (name_in_json(enumerator.name) == value.get_ref<const std::string&>()) made = enumerator.value;
      });
    } else {
      detail::for_each(Members<T>(), [&]<class Member>(Member member) {
        made.*Member::pointer = parameter<MemberType<T, Member>>(value, name_in_json(member.name));
      });
    }
    return made;
  }
}

template <class T>
T parameter(const Json& object, const std::string& name) {
  const Json* found = find_member(object, name);
  return found == nullptr ? T() : convert<T>(*found);
}

}  // namespace opkit::detail
