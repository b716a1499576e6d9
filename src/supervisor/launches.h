#pragma once

#include <string>

#include "host/launch.h"
#include "lifecycle/definition.h"

namespace sidecard::supervisor {

// `address` is where it has to listen: behind the relay, that is not the configured one.
host::Launch sidecar_launch(const lifecycle::Definition& definition, const host::Site& site,
                            const Endpoint& address, std::string unit);

// `server_config` is the file that SIDECARD_SERVER_CONFIG names.
host::Launch hosted_launch(const lifecycle::Definition& definition, const host::Site& site,
                           const std::string& server_config);

}  // namespace sidecard::supervisor
