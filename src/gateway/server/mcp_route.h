#pragma once

#include <map>
#include <memory>
#include <string>

#include "gateway/server/exchange.h"
#include "mcp/hub.h"

namespace sidecard::gateway {

// MCP's Streamable HTTP: which conversation a request belongs to, and how long that lasts.
class McpRoute {
 public:
  Result<> open(const std::string& server);
  void serve(const ExchangePtr& exchange, mcp::Caller caller);

 private:
  // What an Mcp-Session-Id names, or one stateless request.
  struct Client {
    std::unique_ptr<mcp::Conversation> conversation;
    Instant last_used = monotonic_now();
    Reservation share;
  };
  using ClientPtr = std::shared_ptr<Client>;
  struct Post;

  void receive(const ExchangePtr& exchange, mcp::Caller caller);
  void dispatch(const ExchangePtr& exchange, const std::shared_ptr<Post>& post);
  std::optional<Reply> choose_client(const Exchange& exchange, const Json& message, Post& post);
  std::optional<Reply> make_room_for_client(const std::string& owner);
  ClientPtr find_client(const Exchange& exchange, const std::string& owner);
  void end_client(const ExchangePtr& exchange, const std::string& owner);

  std::unique_ptr<mcp::Hub> hub_;
  std::map<std::pair<std::string, std::string>, ClientPtr> clients_;  // By owner and id.
  Quota client_count_{"MCP sessions", 1024, 32768};
  Quota memory_{"memory for messages", size_t{64} << 20, size_t{256} << 20};
  RateLimit sweeps_{1, 1min};
};

}  // namespace sidecard::gateway
