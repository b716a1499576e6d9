#pragma once

#include "lifecycle/deployment.h"

namespace sidecard::deployment {

// Under root, an account of its own. Anyone else can only run it as themselves.
Result<config::Account> gateway_account();

// For a server with a gateway. Reads its certificate and key, and checks that they belong together.
Result<lifecycle::GatewaySite> plan_gateway(const config::GatewaySpec& gateway, const config::Site& site);

}  // namespace sidecard::deployment
