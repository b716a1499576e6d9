#include "unit/lifecycle/oracle.h"

#include <algorithm>

namespace sidecard::lifecycle {

const config::SidecarSpec* sidecar_in(const Deployment& deployment, const std::string& name) {
  const auto found = std::ranges::find(deployment.spec.sidecars, name, &config::SidecarSpec::name);
  return found == deployment.spec.sidecars.end() ? nullptr : &*found;
}

std::optional<Inputs> Inputs::of(const Deployment& deployment, const std::string& name) {
  if (name == ":server" && !deployment.spec.command.empty())
    return Inputs{{deployment.spec.command.front(), deployment.spec.server_description}, deployment.spec.env};
  const config::SidecarSpec* sidecar = sidecar_in(deployment, name);
  if (sidecar == nullptr) return std::nullopt;
  return Inputs{sidecar->command, deployment.spec.env,
                sidecar->use_env_python ? deployment.environment : "none", sidecar->limits.memory_max,
                deployment.asset_versions};
}

bool Inputs::stand_for(const Deployment& deployment, const std::string& name) const {
  const std::optional<Inputs> wanted = of(deployment, name);
  if (!wanted || command != wanted->command || server_env != wanted->server_env ||
      environment != wanted->environment || memory_max != wanted->memory_max) {
    return false;
  }
  return std::ranges::all_of(wanted->assets, [&](const auto& asset) {
    const auto& listed = sidecar_in(deployment, name)->assets;
    const bool is_used = !listed || std::ranges::count(*listed, asset.first) > 0;
    return !is_used || !assets.contains(asset.first) || assets.at(asset.first) == asset.second;
  });
}

}  // namespace sidecard::lifecycle
