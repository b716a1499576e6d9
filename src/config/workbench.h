#pragma once

#include <array>
#include <string>
#include <string_view>

#include "config/specs.h"

// The JSON form of agora-workbench's ServerConfig.
namespace sidecard::config {

// For the gateway, and handed on too.
inline constexpr auto entra_keys = std::to_array<std::string_view>({"entra_client_id", "entra_tenant_id"});

// The keys that need a hosted server: "tool_search_backend" unless it is "bm25", and "promotion_threshold_s"
// unless executions are adaptive.
inline constexpr auto hosted_server_keys = std::to_array<std::string_view>({
    "tool_search_backend",
    "peer_registry",
    "promotion_threshold_s",
});

// For a hosted server, which is to use the environment in `build_dir` and to build, fetch and start nothing
// itself. `build_dir` is empty when there is no environment.
std::string to_workbench_json(const ServerSpec& spec, const std::string& build_dir);

}  // namespace sidecard::config
