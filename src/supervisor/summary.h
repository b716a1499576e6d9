#pragma once

#include <string>

#include "lifecycle/machine.h"
#include "status/status.h"

// A server's state in words.
namespace sidecard::supervisor {

// "loading for 12 s", "oom-kill, restart in 4 s"
std::string describe_service(const lifecycle::Machine& machine, const lifecycle::Service& service,
                             Instant now);

status::ServerState server_state(const lifecycle::Machine& machine, bool awaits_tools, Instant now);

// "2/2 ready", or "degraded: model oom-kill, restart in 4 s"
std::string summarize(const lifecycle::Machine& machine, bool awaits_tools, Instant now);

}  // namespace sidecard::supervisor
