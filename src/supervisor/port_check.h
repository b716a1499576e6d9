#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/sockets.h"

namespace sidecard::supervisor {

// Who listens on a sidecar's port.
struct PortCheck {
  bool answers = false;                     // The sidecar itself does, at the right address.
  std::optional<host::TcpSocket> stranger;  // Someone else could be handed its calls.
  std::optional<Endpoint> exposed;          // The sidecar can be reached from other hosts there.
};

Result<PortCheck> check_port(const Endpoint& endpoint, const host::Meter& sidecar);

// Everything that these processes listen on.
std::vector<std::string> listening_addresses(const host::Meter& sidecar);

// "ADDRESS is held by pid 412 (nginx); CURE". Slow: see host::describe_holder().
std::string describe_conflict(const host::TcpSocket& stranger);

}  // namespace sidecard::supervisor
