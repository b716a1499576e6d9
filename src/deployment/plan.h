#pragma once

#include <set>
#include <string>
#include <vector>

#include "host/backend.h"
#include "lifecycle/deployment.h"

namespace sidecard::deployment {

using lifecycle::Deployment;
using lifecycle::DeploymentPtr;

// Puts `command` in place of the hosted one, unless it is empty.
void replace_command(config::ServerSpec& spec, const std::vector<std::string>& command);

// Fits a configuration to this host: a deployment with its site and ports, and no files yet.
// With a deployment `in_force`, its chosen ports carry over, and what cannot
// change in a live server is refused.
Result<Deployment> plan(config::ServerSpec spec, const std::vector<std::string>& command,
                        const Deployment* in_force);

bool has_limits(const config::ServerSpec& spec);

// Fails if a limit could not be enforced, or would kill what runs now.
Result<> check_limits(const config::ServerSpec& spec, const host::Backend& backend);

// What the server's processes leave of the limit on its slice. While nothing runs there, the slice has no
// cgroup, and the limit is taken to be `memory_max`.
std::optional<uint64_t> room_in_slice(const host::Backend& backend,
                                      const std::optional<config::Amount>& memory_max);

std::set<uint16_t> configured_ports(const config::ServerSpec& spec);

}  // namespace sidecard::deployment
