#include <cstdlib>

#include "cli/session_command.h"
#include "mcp/stdio.h"

namespace sidecard::cli {
namespace {

struct McpOptions {
  std::string server;
  std::optional<std::string> session;
};

Result<int> serve_mcp(const McpOptions& options) {
  const std::shared_ptr sessions = TRY(reach_sessions(options.server, options.session));
  TRY(mcp::serve_on_stdio(sessions));
  tell_kept_folder(sessions->close());
  return EXIT_SUCCESS;
}

const Registration mcp_command(62, [] {
  const auto options = std::make_shared<McpOptions>();
  return Command{.name = "mcp",
                 .summary = "Serve MCP on standard input and output, with one lasting kernel",
                 .arguments = {server_argument(options->server), session_argument(options->session)},
                 .run = [options] { return serve_mcp(*options); }};
});

}  // namespace
}  // namespace sidecard::cli
