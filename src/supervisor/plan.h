#pragma once

#include <set>
#include <string>
#include <vector>

#include "config/specs.h"
#include "host/backend.h"
#include "host/site.h"

namespace sidecard::supervisor {

// A configuration that fits this host, with every port chosen.
struct Plan {
  config::ServerSpec spec;
  host::Site site;
};

// `command` replaces the hosted one unless it is empty. A reload passes the plan in force as `current`; its
// chosen ports carry over, and what cannot change in a live server is refused.
Result<Plan> make_plan(config::ServerSpec spec, const std::vector<std::string>& command, const Plan* current);

// Fails if a limit could not be enforced, or would kill what runs now.
Result<> check_limits(const config::ServerSpec& spec, const host::Backend& backend);

std::set<uint16_t> configured_ports(const config::ServerSpec& spec);

}  // namespace sidecard::supervisor
