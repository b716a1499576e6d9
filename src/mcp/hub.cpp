#include "mcp/hub.h"

#include "session/linked_sessions.h"

namespace sidecard::mcp {

Result<std::unique_ptr<Hub>> Hub::open(const std::string& server, Fd connection) {
  return std::make_unique<Hub>(session::Link::handed_over(server, "", std::move(connection), Fd()));
}

std::unique_ptr<Conversation> Hub::converse(const Caller& caller) {
  std::shared_ptr<Account>& account = accounts_[caller.owner];
  if (!account)
    account = std::make_shared<Account>(std::make_shared<session::LinkedSessions>(link_, caller.owner));
  if (!sweep_.armed()) sweep_.fire_in(1min);
  return std::make_unique<Conversation>(account, caller.base_url);
}

void Hub::forget_idle_owners() {
  std::erase_if(accounts_,
                [](const auto& entry) { return entry.second.use_count() == 1 && entry.second->is_empty(); });
  if (!accounts_.empty()) sweep_.fire_in(1min);
}

}  // namespace sidecard::mcp
