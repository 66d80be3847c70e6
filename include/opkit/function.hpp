#pragma once

#include <cstddef>
#include <functional>
#include <stop_token>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "opkit/detail/parameters.hpp"
#include "opkit/op.hpp"
#include "opkit/progress.hpp"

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
  /// The same for any members of a struct, by name.
  Arg& fields(std::initializer_list<Arg> members) {
    for (const Arg& member : members) argument_.fields.push_back(member.argument());
    return *this;
  }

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

/// What opkit itself gives to a function, after its arguments.
template <class T>
concept Supplied = is_any_of<T, std::stop_token, Progress>;

/// Gives the properties of the op's `output_schema` the descriptions and limits of these fields.
void describe_result_fields(Op& op, const std::vector<Argument>& fields);

template <class Signature>
struct Binding;

template <class Returned, class... Parameters>
struct Binding<std::function<Returned(Parameters...)>> {
  template <std::size_t Index>
  using Type = std::tuple_element_t<Index, std::tuple<std::remove_cvref_t<Parameters>...>>;

  static constexpr std::size_t described = (0U + ... + (Supplied<std::remove_cvref_t<Parameters>> ? 0U : 1U));

  template <std::size_t Index>
  static Type<Index> value(const Json& arguments, const std::vector<std::string>& names,
                           const std::stop_token& stop) {
    if constexpr (std::is_same_v<Type<Index>, std::stop_token>) {
      return stop;
    } else if constexpr (std::is_same_v<Type<Index>, Progress>) {
      return Progress::current();
    } else {
      return parameter<Type<Index>>(arguments, names[Index]);
    }
  }

  template <class Callable, std::size_t... Index>
  static Handler handler(Callable callable, std::vector<std::string> names,
                         std::index_sequence<Index...> /*indices*/) {
    return [callable = std::move(callable), names = std::move(names)](
               [[maybe_unused]] const Json& arguments, [[maybe_unused]] const std::stop_token& stop) {
      if constexpr (std::is_void_v<Returned>) {
        callable(value<Index>(arguments, names, stop)...);
        return Reply();
      } else {
        return to_reply(callable(value<Index>(arguments, names, stop)...));
      }
    };
  }

  template <class Callable, std::size_t... Index>
  static void bind(Op& op, Callable callable, std::index_sequence<Index...> /*indices*/) {
    constexpr bool is_callable = std::is_invocable_v<const Callable&, std::remove_cvref_t<Parameters>...>;
    static_assert(is_callable,
                  "opkit: take parameters by value or const reference, and do not make the lambda mutable: "
                  "it may run on several threads at once");
    constexpr bool in_order = (!Supplied<Type<Index>> && ...);
    static_assert(in_order, "opkit: a std::stop_token and an opkit::Progress must come last");
    if constexpr (is_callable && in_order) {
      if constexpr ((is_parameter<Type<Index>>() && ...)) {
        Misdeclaration fault;
        (describe<Type<Index>>(op.arguments[Index], fault), ...);
        describe_result<std::remove_cvref_t<Returned>>(op);
        op.handler = handler(std::move(callable), {op.arguments[Index].name...},
                             std::index_sequence_for<Parameters...>());
        if (!fault.message.empty()) op.handler = std::move(fault);
      }
    }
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

  /// Descriptions and limits for members of the struct that it returns, by name.
  Function& returns(std::initializer_list<Arg> members) {
    detail::describe_result_fields(op_, Arg({}, {}).fields(members).argument().fields);
    return *this;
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
