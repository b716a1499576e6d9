#pragma once

#include "deployment/plan.h"

namespace sidecard::deployment {

// Whether this host has the programs, folders and secret files that a deployment needs, as far as that can be
// told without fetching or building. The error holds every fault, one a line. `variables` are the
// supervisor's.
Result<> check_host(const Deployment& planned, const config::Variables& variables);

}  // namespace sidecard::deployment
