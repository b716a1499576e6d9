#pragma once

#include "base/json_fwd.h"
#include "session/execution.h"

// The one tool that the MCP server has: its definition, its arguments and its result.
namespace sidecard::session {

std::string tool_name(const ServerInfo& server_info);

Json tool_definition(const ServerInfo& server_info, const std::vector<Tool>& tools);

Result<Request> read_tool_arguments(const Json& arguments);

Json tool_result(Execution execution);

}  // namespace sidecard::session
