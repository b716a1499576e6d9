#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "base/json_fwd.h"
#include "gateway/server/reply.h"

// What MCP's Streamable HTTP asks of a request's headers, and of an answer's status.
namespace sidecard::gateway {

using HeaderLookup = std::function<std::optional<std::string_view>(const char* name)>;

// Whether the message belongs to a revision without "initialize" and Mcp-Session-Id.
bool is_stateless(const Json& message, const HeaderLookup& header);

// For such a message. A proxy may have routed it by its headers, so they must say what its body says.
std::optional<Reply> refuse_mismatch(const Json& message, const HeaderLookup& header);

unsigned status_for(const Json& response, bool stateless);

// A JSON-RPC error. `id` may be null.
Reply rpc_error(unsigned status, const Json& id, int code, std::string_view message);

inline constexpr int parse_error_code = -32700;
inline constexpr int invalid_request_code = -32600;

}  // namespace sidecard::gateway
