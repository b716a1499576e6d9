#include "lifecycle/definition.h"

#include <algorithm>
#include <tuple>

namespace sidecard::lifecycle {
namespace {

// The other keys only steer the supervisor, and apply at once.
auto launch_keys(const config::SidecarSpec& spec) {
  return std::tie(spec.command, spec.use_env_python, spec.health_path, spec.env, spec.stop_grace,
                  spec.stop_main_first, spec.limits, spec.working_directory, spec.warmup);
}

auto hosted_keys(const config::ServerSpec& spec) {
  return std::tie(spec.ready_url, spec.server_description, spec.workbench, spec.sessions.max_timeout,
                  spec.sessions.default_timeout, spec.sessions.output_truncation_threshold,
                  spec.sessions.parallel_max_concurrency);
}

// An asset that is only added or removed is no reason to restart.
bool replaced_an_asset(const Deployment& running, const Definition& wanted) {
  return std::ranges::any_of(wanted.deployment->spec.assets, [&](const config::AssetSpec& asset) {
    const auto before = running.asset_versions.find(asset.destination);
    return before != running.asset_versions.end() && wanted.spec.uses_asset(asset.name) &&
           before->second != wanted.deployment->asset_versions.at(asset.destination);
  });
}

}  // namespace

std::vector<Definition> definitions_of(const DeploymentPtr& deployment) {
  const config::ServerSpec& server = deployment->spec;
  std::vector<Definition> definitions;
  definitions.reserve(server.sidecars.size() + 1);
  // A sidecar that does not use the environment outlives its replacement, and must not keep it on the disk.
  const auto unleased = deployment->lease ? std::make_shared<const Deployment>(
                                                server, deployment->site, deployment->environment, nullptr,
                                                deployment->asset_versions)
                                          : deployment;
  for (const auto& sidecar : server.sidecars) {
    definitions.push_back({sidecar.use_env_python ? deployment : unleased, sidecar});
  }
  if (!server.command.empty()) {
    definitions.push_back({deployment,
                           {.name = std::string(hosted_server_name),
                            .command = server.command,
                            .use_env_python = false,
                            .assets = std::vector<std::string>(),
                            .stop_grace = server.stop_grace}});
  }
  return definitions;
}

bool needs_restart(const Definition& running, const Definition& wanted) {
  const Deployment& before = *running.deployment;
  const Deployment& after = *wanted.deployment;
  if (launch_keys(running.spec) != launch_keys(wanted.spec) || before.spec.env != after.spec.env) return true;
  if (wanted.is_hosted()) return hosted_keys(before.spec) != hosted_keys(after.spec);
  return (wanted.spec.use_env_python && before.environment != after.environment) ||
         replaced_an_asset(before, wanted);
}

}  // namespace sidecard::lifecycle
