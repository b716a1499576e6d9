#pragma once

#include <string>
#include <vector>

#include "deployment/cache_switch.h"

namespace sidecard::deployment {

// How the files and the server's own keys differ, in words: "replaced asset weights", "changed memory_max".
std::vector<std::string> changes_between(const Deployment& in_force, const Deployment& candidate,
                                         const Staged& staged);

}  // namespace sidecard::deployment
