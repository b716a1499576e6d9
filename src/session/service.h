#pragma once

#include <string>

#include "base/result.h"

// The session service holds the kernels of named sessions, so that they outlast their callers and root reads
// nothing of theirs. It has no socket of its own to connect to, and no rights but those it is handed.
//
// Each packet from the supervisor is a session's id. Its last descriptor is a caller's socket (see
// service_messages.h). The first time, two connections to the supervisor come before that, with the rights of
// the session's owner. A packet without descriptors says that the session has ended.
namespace sidecard::session {

inline constexpr const char* service_command = "session-service";
inline constexpr int service_socket_number = 3;

Result<int> run_service(const std::string& server);

}  // namespace sidecard::session
