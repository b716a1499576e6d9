// The MCP server writes only JSON-RPC, the same however the bytes arrive, and leaves no request waiting.
#include <algorithm>

#include "fuzz.h"
#include "session/mcp_server.h"

namespace sidecard::fuzz {
namespace {

// Nothing ends until finish(), so that requests pile up and can be cancelled.
class SlowRunner final : public session::Runner {
 public:
  [[nodiscard]] const session::ServerInfo& server_info() const override { return server_info_; }
  void execute(session::Request request, std::function<void(session::Execution)> done) override {
    REQUIRE(!executing_ && request.timeout_s.value_or(1) > 0);
    executing_ = [request, done] { done({.description = request.description, .out = request.code}); };
  }
  void cancel() override { REQUIRE(executing_); }
  void list_tools(std::function<void(const Result<std::vector<session::Tool>>&)> done) override {
    REQUIRE(!listing_);
    listing_ = [done] { done(std::vector<session::Tool>{{"add(a, b)", "Adds."}}); };
  }

  void finish() {
    if (listing_) std::exchange(listing_, {})();
    while (executing_) std::exchange(executing_, {})();
  }

 private:
  session::ServerInfo server_info_{.name = "lab"};
  std::function<void()> executing_;
  std::function<void()> listing_;
};

bool is_well_formed(const Json& message) {
  const Json id = message.value("id", Json());
  const bool has_id = id.is_string() || id.is_number_integer();
  if (message.at("jsonrpc") != "2.0") return false;
  if (message.contains("method")) return !message.contains("id");
  if (message.contains("result"))
    return has_id && message.at("result").is_object() && !message.contains("error");
  const Json& error = message.at("error");
  return (has_id || id.is_null()) && error.at("code").is_number_integer() && error.at("message").is_string();
}

std::vector<std::string> lines_sent_for(const std::vector<std::string_view>& pieces) {
  std::vector<std::string> lines;
  SlowRunner runner;
  session::McpServer server(runner, [&](std::string line) { lines.push_back(std::move(line)); });
  for (const std::string_view piece : pieces) server.receive(piece);
  server.receive("\n");
  runner.finish();
  REQUIRE(server.idle());
  return lines;
}

}  // namespace

void run(std::string_view input) {
  const std::vector<std::string> lines = lines_sent_for({input});
  REQUIRE(lines == lines_sent_for(pieces_of(input)));
  for (const std::string& line : lines) {
    REQUIRE(line.find('\n') == line.size() - 1);
    const Json sent = Json::parse(line);
    REQUIRE(sent.is_array() ? !sent.empty() && std::ranges::all_of(sent, is_well_formed)
                            : is_well_formed(sent));
  }
}

}  // namespace sidecard::fuzz
