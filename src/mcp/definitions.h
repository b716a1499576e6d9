#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json_fwd.h"
#include "session/execution.h"

// The tools that MCP offers, under agora-workbench's names, and their parameters.
namespace sidecard::mcp {

enum class ToolKind {
  execute,
  check_job,
  cancel_job,
  list_sessions,
  get_session_info,
  inspect_session,
  close_session,
  parallel_execute,
  check_batch,
  cancel_batch,
  search,
};

std::string tool_name(ToolKind kind, const session::ServerInfo& server);
std::optional<ToolKind> find_tool(const std::string& name, const session::ServerInfo& server);

// For tools/list. `functions` are those that kernels have.
Json list_definitions(const session::ServerInfo& server, const std::vector<session::Tool>& functions);

// Those that pass have the types of the tool's schema, or are null.
Result<> check_arguments(ToolKind kind, const Json& arguments);

}  // namespace sidecard::mcp
