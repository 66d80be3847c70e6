#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <limits>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "opkit/op.hpp"

// A C++ function as an op. Its parameters' types give the schema, so nothing is declared twice.
namespace opkit {

/// What a parameter's type cannot say: its name, its description, and any limits or default.
class Arg {
 public:
  Arg(std::string name, std::string description) {
    argument_.name = std::move(name);
    argument_.description = std::move(description);
  }

  Arg& min(Json bound) { return set(argument_.min, std::move(bound)); }
  Arg& max(Json bound) { return set(argument_.max, std::move(bound)); }
  /// In characters.
  Arg& max_length(std::size_t length) { return set(argument_.max_length, length); }
  /// RE2 syntax; must match the whole value.
  Arg& pattern(std::string expression) { return set(argument_.pattern, std::move(expression)); }
  Arg& choices(std::initializer_list<Json> values) { return set(argument_.choices, values); }
  Arg& default_value(Json value) { return set(argument_.default_value, std::move(value)); }

  [[nodiscard]] const Argument& argument() const { return argument_; }

 private:
  template <class Field, class Value>
  Arg& set(Field& field, Value value) {
    field = std::move(value);
    return *this;
  }

  Argument argument_;
};

/// Data, and the same answer as text for a person.
inline Reply reply(Json data, std::string text) {
  return {Outcome::ok, std::move(data), std::move(text), {}, {}};
}

namespace detail {

template <class T, class... Others>
inline constexpr bool is_any_of = (std::is_same_v<T, Others> || ...);

template <class T, template <class...> class Template>
inline constexpr bool is_instance = false;
template <template <class...> class Template, class... Parameters>
inline constexpr bool is_instance<Template<Parameters...>, Template> = true;

template <class T>
inline constexpr bool is_integer =
    std::is_integral_v<T> && !is_any_of<T, bool, char, wchar_t, char8_t, char16_t, char32_t>;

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

template <class T>
void describe_item(Argument& argument) {
  if constexpr (std::is_same_v<T, bool>) {
    argument.type = ArgumentType::boolean;
  } else if constexpr (is_integer<T> || std::is_floating_point_v<T>) {
    argument.type = is_integer<T> ? ArgumentType::integer : ArgumentType::number;
    fit_range<T>(argument);
  } else if constexpr (std::is_same_v<T, std::filesystem::path>) {
    argument.type = ArgumentType::path;
  } else {
    static_assert(is_any_of<T, std::string, std::string_view>,
                  "opkit: a parameter must be a std::string, std::string_view, std::filesystem::path, bool, "
                  "integer or floating-point number, a std::vector of one, or a std::optional of either; "
                  "a std::stop_token may come last");
  }
}

template <class T>
Argument describe(Argument argument) {
  if constexpr (is_instance<T, std::optional>) {
    argument.optional = true;
    return describe<typename T::value_type>(std::move(argument));
  } else if constexpr (is_instance<T, std::vector>) {
    static_assert(!std::is_same_v<typename T::value_type, bool>, "opkit: a list cannot hold booleans");
    argument.list = true;
    describe_item<typename T::value_type>(argument);
    return argument;
  } else {
    describe_item<T>(argument);
    return argument;
  }
}

// The value has been validated against `describe<T>`.
template <class T>
T convert(const Json& value) {
  if constexpr (is_instance<T, std::optional>) {
    return convert<typename T::value_type>(value);
  } else if constexpr (is_instance<T, std::vector>) {
    T items;
    items.reserve(value.size());
    for (const auto& item : value) items.push_back(convert<typename T::value_type>(item));
    return items;
  } else if constexpr (std::is_arithmetic_v<T>) {
    return value.get<T>();
  } else {
    return T(value.get_ref<const std::string&>());
  }
}

template <class T>
T parameter(const Json& arguments, const std::string& name) {
  const auto found = arguments.find(name);
  return found == arguments.end() ? T() : convert<T>(*found);
}

template <class T>
Reply to_reply(T value) {  // NOLINT(performance-unnecessary-value-param): most branches move it.
  if constexpr (std::is_same_v<T, Reply>) {
    return value;
  } else if constexpr (std::is_same_v<T, Outcome>) {
    return {value, {}, {}, {}, {}};
  } else if constexpr (std::is_same_v<T, Error>) {
    return {value.outcome, {}, {}, std::move(value.message), std::move(value.hint)};
  } else if constexpr (std::is_same_v<T, tl::unexpected<Error>>) {
    return to_reply(std::move(value.value()));
  } else if constexpr (std::is_same_v<T, Result<void>>) {
    return value ? Reply() : to_reply(std::move(value.error()));
  } else if constexpr (is_instance<T, tl::expected>) {
    return value ? to_reply(std::move(*value)) : to_reply(std::move(value.error()));
  } else if constexpr (is_instance<T, std::optional>) {
    return value ? to_reply(std::move(*value)) : to_reply(Outcome::empty);
  } else {
    static_assert(std::is_constructible_v<Json, T>,
                  "opkit: a function must return void, an opkit::Reply, an opkit::Outcome, a value that "
                  "converts to opkit::Json, or an opkit::Result or std::optional of one");
    return reply(Json(std::move(value)), {});
  }
}

template <class Signature>
struct Binding;

template <class Returned, class... Parameters>
struct Binding<std::function<Returned(Parameters...)>> {
  template <std::size_t Index>
  using Type = std::tuple_element_t<Index, std::tuple<std::remove_cvref_t<Parameters>...>>;

  static constexpr bool takes_stop = is_any_of<std::stop_token, std::remove_cvref_t<Parameters>...>;
  static constexpr std::size_t described = sizeof...(Parameters) - (takes_stop ? 1 : 0);

  template <class Callable, std::size_t... Index>
  static void bind(Op& op, Callable callable, std::index_sequence<Index...> /*indices*/) {
    static_assert(std::is_invocable_v<const Callable&, std::remove_cvref_t<Parameters>...>,
                  "opkit: take parameters by value or const reference, and do not make the lambda mutable: "
                  "it may run on several threads at once");
    ((op.arguments[Index] = describe<Type<Index>>(std::move(op.arguments[Index]))), ...);
    op.handler = [callable = std::move(callable),
                  names = std::vector<std::string>{op.arguments[Index].name...}](
                     [[maybe_unused]] const Json& arguments, [[maybe_unused]] std::stop_token stop) {
      const auto call = [&]() -> Returned {
        if constexpr (takes_stop) {
          return callable(parameter<Type<Index>>(arguments, names[Index])..., std::move(stop));
        } else {
          return callable(parameter<Type<Index>>(arguments, names[Index])...);
        }
      };
      if constexpr (std::is_void_v<Returned>) {
        call();
        return Reply();
      } else {
        return to_reply(call());
      }
    };
  }
};

template <std::size_t Count, class Callable>
void bind(Op& op, Callable callable) {
  constexpr bool has_signature = requires { std::function(callable); };
  static_assert(has_signature, "opkit: give a function, or a lambda whose parameters are not auto");
  if constexpr (has_signature) {
    using Bound = Binding<decltype(std::function(callable))>;
    static_assert(Bound::described == Count, "opkit: give one opkit::Arg for each parameter, in their order");
    if constexpr (Bound::described == Count) {
      Bound::bind(op, std::move(callable), std::make_index_sequence<Count>());
    }
  }
}

}  // namespace detail

/// An op that calls a function in this process, unconfined and perhaps on several threads at once.
///
///     Function("add", "Add two numbers", {Arg("a", "One"), Arg("b", "The other").default_value(1)},
///              [](double a, double b) { return a + b; })
class Function {
 public:
  template <std::size_t Count, class Callable>
  // NOLINTNEXTLINE(*-avoid-c-arrays): only an array takes its size from a braced list.
  Function(std::string name, std::string description, const Arg (&args)[Count], Callable callable)
      : Function(std::move(name), std::move(description)) {
    for (const Arg& arg : args) op_.arguments.push_back(arg.argument());
    detail::bind<Count>(op_, std::move(callable));
  }

  template <class Callable>
  Function(std::string name, std::string description, Callable callable)
      : Function(std::move(name), std::move(description)) {
    detail::bind<0>(op_, std::move(callable));
  }

  /// Nothing enforces a function's effect, but hosts read it, and `destructive` needs approval.
  Function& effect(Effect value) {
    op_.grants.effect = value;
    return *this;
  }

  Function& timeout(Duration value) {
    op_.timeout = value;
    return *this;
  }

  /// The byte budget of a result for a model.
  Function& max_output(std::size_t bytes) {
    op_.max_output = bytes;
    return *this;
  }

  /// A call to show in help and in the skill.
  Function& example(Json arguments, std::string description = {}) {
    op_.examples.push_back({std::move(description), std::move(arguments), Json::object()});
    return *this;
  }

  operator Op() const { return op_; }  // NOLINT(*-explicit-*): it stands wherever an op does.

 private:
  Function(std::string name, std::string description) {
    op_.name = std::move(name);
    op_.description = std::move(description);
  }

  Op op_;
};

}  // namespace opkit
