#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lifecycle/deployment.h"

namespace sidecard::lifecycle {

// What a process reads when it starts, worked out from a deployment without the state machine's help.
struct Inputs {
  std::vector<std::string> command;
  config::Variables server_env;
  std::string environment;
  std::optional<config::Amount> memory_max;
  std::map<std::string, std::string> assets;  // All that were in place.

  // Nothing if the deployment has no such sidecar.
  static std::optional<Inputs> of(const Deployment& deployment, const std::string& name);

  // Whether a process that has read these can stand for that sidecar of the deployment.
  [[nodiscard]] bool stand_for(const Deployment& deployment, const std::string& name) const;
};

// Null for the hosted server, and for a name that the deployment lacks.
const config::SidecarSpec* sidecar_in(const Deployment& deployment, const std::string& name);

}  // namespace sidecard::lifecycle
