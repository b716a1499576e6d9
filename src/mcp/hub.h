#pragma once

#include <map>
#include <memory>
#include <string>

#include "base/fd.h"
#include "mcp/conversation.h"
#include "session/link.h"

namespace sidecard::mcp {

struct Caller {
  std::string owner;
  std::string base_url;  // Of the gateway, without a slash at the end.
};

// MCP for the gateway, which has many owners. An owner's conversations share its jobs and batches.
class Hub {
 public:
  // `connection` is from Sessions::connect_gateway(). SIGPIPE must be ignored.
  static Result<std::unique_ptr<Hub>> open(const std::string& server, Fd connection);
  explicit Hub(std::shared_ptr<session::Link> link) : link_(std::move(link)) {}

  // Cheap enough for each stateless request.
  std::unique_ptr<Conversation> converse(const Caller& caller);

 private:
  void forget_idle_owners();

  std::shared_ptr<session::Link> link_;
  std::map<std::string, std::shared_ptr<Account>> accounts_;
  Timer sweep_{[this] { forget_idle_owners(); }};
};

}  // namespace sidecard::mcp
