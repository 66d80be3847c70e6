#pragma once

#include <utility>

#include "opkit/detail/types.hpp"
#include "opkit/op.hpp"

// From what a function returns to a `Reply`, and from its return type to a JSON Schema.
namespace opkit::detail {

template <class T>
concept HasOwnJson = std::is_constructible_v<Json, T> || std::is_constructible_v<nlohmann::json, T>;

/// A struct's own `to_json` goes before its description.
template <class T>
concept PlainStruct = Struct<T> && !HasOwnJson<T>;

template <class T>
concept AnyImage = is_any_of<T, Image, std::optional<Image>>;

// nlohmann would write the enum as a number.
template <class T>
consteval bool holds_enum() {
  if constexpr (Optional<T> || List<T>) {
    return holds_enum<typename T::value_type>();
  } else if constexpr (Map<T>) {
    return holds_enum<typename T::mapped_type>();
  } else {
    return Enum<T>;
  }
}

template <class T>
consteval int count_images() {
  int count = AnyImage<T> ? 1 : 0;
  if constexpr (PlainStruct<T>) {
    detail::for_each(Members<T>(), [&]<class Member>(Member /*member*/) {
      count += AnyImage<MemberType<T, Member>> ? 1 : 0;
    });
  }
  return count;
}

// These are compiled once, in the library, since code that builds JSON is slow to compile.
Json schema_of_type(const char* type, bool or_null = false);
Json schema_of_enum(const std::vector<std::string>& names);
Json schema_of_container(const char* type, const char* keyword, Json items);
Json schema_or_null(Json schema);
void add_property(Json& schema, std::string_view member, Json property, bool required);
void add_member(Json& object, std::string key, Json value);

template <class T>
Json to_data(const T& value);

template <class T>
Json members_to_data(const T& value) {
  Json object(Json::value_t::object);
  detail::for_each(Members<T>(), [&]<class Member>(Member member) {
    const auto& held = value.*Member::pointer;
    if constexpr (AnyImage<MemberType<T, Member>>) {
      return;
    } else if constexpr (Optional<MemberType<T, Member>>) {
      if (held) add_member(object, name_in_json(member.name), detail::to_data(*held));
    } else {
      add_member(object, name_in_json(member.name), detail::to_data(held));
    }
  });
  return object;
}

template <class T>
Json to_data(const T& value) {
  if constexpr (Enum<T>) {
    const char* name = nullptr;
    detail::for_each(Enumerators<T>(), [&](auto enumerator) {
      if (name == nullptr && enumerator.value == value) name = enumerator.name;
    });
    // A value without a name breaks the schema, and is reported there.
    return name != nullptr ? Json(name_in_json(name)) : Json(static_cast<std::int64_t>(value));
  } else if constexpr (std::is_constructible_v<Json, const T&> && !holds_enum<T>()) {
    return Json(value);
  } else if constexpr (Optional<T>) {
    return value ? detail::to_data(*value) : Json();
  } else if constexpr (List<T>) {
    Json items(Json::value_t::array);
    for (const auto& item : value) items.push_back(detail::to_data(item));
    return items;
  } else if constexpr (Map<T>) {
    Json object(Json::value_t::object);
    for (const auto& [key, item] : value) add_member(object, key, detail::to_data(item));
    return object;
  } else if constexpr (HasOwnJson<T>) {
    return Json(nlohmann::json(value));  // nlohmann's macros know only its unordered type.
  } else {
    static_assert(count_images<T>() == 0, "opkit: an Image must be the result itself, or a member of it");
    static_assert(Struct<T> || AnyImage<T>,
                  "opkit: a function must return what converts to JSON or has a BOOST_DESCRIBE_STRUCT, an "
                  "Image, a Reply, an Outcome, or an optional, vector, map or Result of one");
    if constexpr (Struct<T>) return detail::members_to_data(value);
    return {};
  }
}

/// Null where the type does not tell. `Outer` are the structs that it lies in.
template <class T, class... Outer>
Json schema_of() {
  if constexpr (std::is_same_v<T, bool>) {
    return schema_of_type("boolean");
  } else if constexpr (Integer<T>) {
    return schema_of_type("integer");
  } else if constexpr (std::is_floating_point_v<T>) {
    return schema_of_type("number", sizeof...(Outer) == 0);  // A bare NaN is written as null.
  } else if constexpr (Text<T> || std::is_same_v<T, const char*>) {
    return schema_of_type("string");
  } else if constexpr (Enum<T>) {
    return schema_of_enum(enumerator_names<T>());
  } else if constexpr (Optional<T>) {
    return schema_or_null(schema_of<typename T::value_type, Outer...>());
  } else if constexpr (List<T>) {
    return schema_of_container("array", "items", schema_of<typename T::value_type, Outer...>());
  } else if constexpr (Map<T>) {
    return schema_of_container("object", "additionalProperties",
                               schema_of<typename T::mapped_type, Outer...>());
  } else if constexpr (is_any_of<T, Outer...>) {
    return schema_of_type("object");
  } else if constexpr (PlainStruct<T>) {
    Json schema = schema_of_type("object");
    detail::for_each(Members<T>(), [&]<class Member>(Member member) {
      using Held = MemberType<T, Member>;
      if constexpr (AnyImage<Held>) {
        return;
      } else if constexpr (Optional<Held>) {
        add_property(schema, member.name, schema_of<typename Held::value_type, T, Outer...>(), false);
      } else {
        add_property(schema, member.name, schema_of<Held, T, Outer...>(), true);
      }
    });
    return schema;
  } else {
    return {};
  }
}

template <class T>
void describe_result(Op& op) {
  if constexpr (is_instance<T, tl::expected> || Optional<T>) {
    describe_result<typename T::value_type>(op);
  } else if constexpr (!std::is_void_v<T>) {
    static_assert(count_images<T>() <= 1, "opkit: a result can hold only one Image");
    if (count_images<T>() > 0) op.output = OutputFormat::image;
    op.output_schema = schema_of<T>();
  }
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
  } else if constexpr (Optional<T>) {
    return value ? to_reply(std::move(*value)) : to_reply(Outcome::empty);
  } else if constexpr (std::is_same_v<T, Image>) {
    return {Outcome::ok, {}, {}, {}, {}, std::move(value)};
  } else if constexpr (PlainStruct<T>) {
    Reply reply{Outcome::ok, detail::members_to_data(value), {}, {}, {}};
    detail::for_each(Members<T>(), [&]<class Member>(Member /*member*/) {
      if constexpr (AnyImage<MemberType<T, Member>>) reply.image = std::move(value.*Member::pointer);
    });
    return reply;
  } else if constexpr (std::is_constructible_v<Json, T> && !holds_enum<T>()) {
    return {Outcome::ok, Json(std::move(value)), {}, {}, {}};
  } else {
    return {Outcome::ok, detail::to_data(value), {}, {}, {}};
  }
}

}  // namespace opkit::detail
