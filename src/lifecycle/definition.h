#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "lifecycle/deployment.h"

namespace sidecard::lifecycle {

// No sidecar can have these names.
inline constexpr std::string_view hosted_server_name = ":server";
inline constexpr std::string_view gateway_name = ":gateway";

// What to run for one service: a sidecar, or the hosted server or the gateway described as if it were one.
struct Definition {
  DeploymentPtr deployment;
  config::SidecarSpec spec;

  [[nodiscard]] bool is_hosted() const { return spec.name == hosted_server_name; }
  [[nodiscard]] bool is_gateway() const { return spec.name == gateway_name; }
  [[nodiscard]] bool is_sidecar() const { return !is_hosted() && !is_gateway(); }
  [[nodiscard]] std::string url() const {
    return is_gateway() ? deployment->spec.gateway->listen_url() : spec.endpoint.url();
  }
  [[nodiscard]] bool is_on_demand() const { return spec.start == config::Start::on_demand; }
};

// The sidecars in the order of the file, then the hosted server and the gateway.
std::vector<Definition> definitions_of(const DeploymentPtr& deployment);

// Compares definitions with those of one deployment. Its assets are compared once with each other
// deployment's.
class Comparison {
 public:
  // `overwritten` names assets that take the place of a file which is no version of them that we know.
  explicit Comparison(std::set<std::string> overwritten = {}) : overwritten_(std::move(overwritten)) {}

  // Whether a process that was started from `running` cannot stand for `wanted`.
  bool needs_restart(const Definition& running, const Definition& wanted);

 private:
  const std::set<std::string>& replaced_assets(const DeploymentPtr& running, const Deployment& wanted);

  std::set<std::string> overwritten_;
  std::map<DeploymentPtr, std::set<std::string>> replaced_;
};

}  // namespace sidecard::lifecycle
