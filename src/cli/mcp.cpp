#include <cstdlib>

#include "cli/session_command.h"
#include "session/mcp_stdio.h"

namespace sidecard::cli {
namespace {

struct McpOptions {
  std::string server;
  std::optional<std::string> session;
};

Result<int> serve_mcp(const McpOptions& options) {
  const auto door = TRY(open_kernel(options.server, options.session));
  TRY(session::serve_mcp_on_stdio(*door));
  tell_kept_folder(door->close());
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
