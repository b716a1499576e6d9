#pragma once

#include <memory>

#include "session/own_sessions.h"

namespace sidecard::mcp {

// Serves MCP on standard input and output, one message a line, until the client closes either.
Result<> serve_on_stdio(std::shared_ptr<session::OwnSessions> sessions);

}  // namespace sidecard::mcp
