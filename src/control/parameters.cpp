#include "control/parameters.h"

#include "base/json.h"

namespace sidecard::control {

template <typename Value>
Value Parameters::required(const char* name) const {
  const Json& value = member_of(object_, name);
  if constexpr (std::is_same_v<Value, int64_t>) {  // The library would convert any number.
    const bool overflows = value.is_number_unsigned() && value.get<uint64_t>() > INT64_MAX;
    if (!value.is_number_integer() || overflows) throw InvalidParameter(name);
  }
  try {
    return value.get<Value>();
  } catch (const Json::exception&) {
    throw InvalidParameter(name);
  }
}

template bool Parameters::required(const char*) const;
template int64_t Parameters::required(const char*) const;
template std::string Parameters::required(const char*) const;
template std::vector<std::string> Parameters::required(const char*) const;
template std::map<std::string, std::string> Parameters::required(const char*) const;

Parameters Parameters::nested(const char* name) const {
  const Json& value = member_of(object_, name);
  if (!value.is_object() && !value.is_null()) throw InvalidParameter(name);
  return Parameters(value);
}

bool Parameters::has(const char* name) const {
  return !member_of(object_, name).is_null();
}

}  // namespace sidecard::control
