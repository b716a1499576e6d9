#pragma once

#include <optional>
#include <string>

#include "base/json.h"
#include "base/quantity.h"
#include "base/result.h"

// Structs to bytes and back. Each names its members with NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE.

template <typename Value>
struct nlohmann::adl_serializer<std::optional<Value>> {
  static void to_json(json& out, const std::optional<Value>& value) { out = value ? json(*value) : json(); }
  static void from_json(const json& in, std::optional<Value>& value) {
    value = in.is_null() ? std::nullopt : std::optional(in.get<Value>());
  }
};

template <>
struct nlohmann::adl_serializer<sidecard::Duration> {
  static void to_json(json& out, sidecard::Duration value) { out = value.count(); }
  static void from_json(const json& in, sidecard::Duration& value) {
    value = sidecard::Duration(in.get<int64_t>());
  }
};

namespace sidecard {

// The library's own message is left out, since it may quote a secret.
template <typename Value>
Result<Value> read_json(const Json& json, std::string_view what) {
  try {
    return json.get<Value>();
  } catch (const Json::exception&) {
    return fail("malformed {}", what);
  }
}

// CBOR carries paths and file content that are not UTF-8 unchanged.
inline std::string to_cbor(const Json& value) {
  std::string bytes;
  Json::to_cbor(value, bytes);
  return bytes;
}

template <typename Value>
Result<Value> from_cbor(std::string_view bytes, std::string_view what) {
  return read_json<Value>(Json::from_cbor(bytes, true, false), what);
}

}  // namespace sidecard
