#include "config/workbench.h"

#include "base/json.h"

namespace sidecard::config {
namespace {

Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

int64_t whole_seconds(Duration duration) {
  return std::chrono::ceil<std::chrono::seconds>(duration).count();
}

}  // namespace

std::string to_workbench_json(const ServerSpec& spec, const std::string& build_dir) {
  const EnvironmentSpec environment = spec.environment.value_or(EnvironmentSpec());
  const Json config = {
      {"name", spec.name},
      {"description",
       spec.description.empty() ? "Runs Python code for " + spec.name + "." : spec.description},
      {"server_description", text_or_null(spec.server_description)},
      {"entra_client_id", text_or_null(spec.workbench.entra_client_id.value_or(""))},
      {"entra_tenant_id", text_or_null(spec.workbench.entra_tenant_id.value_or(""))},
      {"type", to_string(environment.type)},
      {"dependency_file", environment.dependencies},
      {"auto_build", false},
      {"build_dir", text_or_null(build_dir)},
      {"additional_commands", environment.additional_commands},
      {"sidecars", Json::array()},
      {"assets", Json::array()},
      {"auto_provision", false},
      {"execution_mode", spec.workbench.execution_mode},
      {"promotion_threshold_s", to_seconds(spec.workbench.promotion_threshold)},
      {"max_timeout", whole_seconds(spec.sessions.max_timeout)},
      {"default_timeout", whole_seconds(std::min(spec.sessions.default_timeout, spec.sessions.max_timeout))},
      {"output_truncation_threshold", spec.sessions.output_truncation_threshold},
      {"parallel_max_concurrency", spec.sessions.parallel_max_concurrency},
      {"tool_search_backend", spec.workbench.tool_search_backend},
      {"peer_registry", spec.workbench.peer_registry},
  };
  return to_text(config, 2) + "\n";
}

}  // namespace sidecard::config
