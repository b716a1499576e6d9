#pragma once

#include <sys/types.h>

#include <string>

#include "base/result.h"

namespace sidecard::supervisor {

// The uid of the gateway's connection, and so of all its owners. No process can have it.
inline constexpr auto gateway_uid = static_cast<uid_t>(-1);

// A local user, or someone whom the gateway has identified.
struct SessionOwner {
  static SessionOwner local(uid_t uid);
  static Result<SessionOwner> remote(const std::string& name);

  // The same each time, so that a session finds its folder again.
  [[nodiscard]] std::string id_of(const std::string& session_name) const { return prefix + session_name; }

  uid_t uid = 0;
  std::string name;    // Of a local user, it is empty until it has been looked up.
  std::string prefix;  // No other owner's begins the same.
};

}  // namespace sidecard::supervisor
