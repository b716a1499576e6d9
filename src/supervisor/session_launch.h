#pragma once

#include <vector>

#include "base/fd.h"
#include "control/server.h"
#include "host/launch.h"
#include "lifecycle/deployment.h"

namespace sidecard::supervisor {

// Checks a call to Run, and says how session number `id` is to be started for it.
Result<host::Launch> session_launch(uint64_t id, const control::Call& call,
                                    const control::Parameters& parameters, const std::vector<Fd>& descriptors,
                                    const lifecycle::Deployment& deployment);

}  // namespace sidecard::supervisor
