// The MCP server writes only JSON-RPC, answers the same requests however the bytes arrive, and leaves no
// request waiting.
#include <algorithm>

#include "fuzz.h"
#include "mcp/lines.h"
#include "unit/mcp/fake_sessions.h"

namespace sidecard::fuzz {
namespace {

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
  const auto sessions = std::make_shared<mcp::FakeSessions>();
  mcp::Conversation conversation(std::make_shared<mcp::Account>(sessions), "");
  mcp::Lines server(conversation, [&](std::string line) { lines.push_back(std::move(line)); });
  for (const std::string_view piece : pieces) server.receive(piece);
  server.receive("\n");
  while (!sessions->waiting.empty()) {
    const session::Request request = sessions->waiting.front()->request;
    REQUIRE(request.timeout_s.value_or(1) > 0 && request.options.find('\n') == std::string::npos);
    sessions->finish({.description = request.description, .out = request.code, .value = request.options});
  }
  REQUIRE(conversation.idle());
  return lines;
}

}  // namespace

void run(std::string_view input) {
  const std::vector<std::string> lines = lines_sent_for({input});
  const auto id_in = [](const std::string& line) -> Json { return member_of(Json::parse(line), "id"); };
  REQUIRE(std::ranges::equal(lines, lines_sent_for(pieces_of(input)), {}, id_in, id_in));
  for (const std::string& line : lines) {
    REQUIRE(line.find('\n') == line.size() - 1);
    const Json sent = Json::parse(line);
    REQUIRE(sent.is_array() ? !sent.empty() && std::ranges::all_of(sent, is_well_formed)
                            : is_well_formed(sent));
  }
}

}  // namespace sidecard::fuzz
