#pragma once

#include <stdexcept>

#include "base/json_fwd.h"

namespace sidecard::control {

// The server answers it with the Varlink error of this name. what() is the parameter's name.
struct InvalidParameter : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

// Reads the members of an object as Varlink's types: bool, int64_t, std::string, and a vector or a map of
// strings. Throws InvalidParameter. Members that nobody asks for are ignored, since they may be a newer
// client's.
class Parameters {
 public:
  explicit Parameters(const Json& object) : object_(object) {}

  template <typename Value>
  [[nodiscard]] Value required(const char* name) const;

  // Absent or null is Value{}.
  template <typename Value>
  [[nodiscard]] Value optional(const char* name) const {
    return has(name) ? required<Value>(name) : Value{};
  }

  // An optional object.
  [[nodiscard]] Parameters nested(const char* name) const;

  // Neither absent nor null.
  [[nodiscard]] bool has(const char* name) const;

 private:
  const Json& object_;
};

}  // namespace sidecard::control
