#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "base/json_fwd.h"

namespace sidecard {

// Bytes that are not UTF-8 become U+FFFD, where a plain dump() would throw.
inline std::string to_text(const Json& value, int indent = -1) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

// Null where `object` has no such member, or is no object.
inline const Json& member_of(const Json& object, const char* name) {
  static const Json null;
  const auto found = object.find(name);
  return found == object.end() ? null : *found;
}

}  // namespace sidecard
