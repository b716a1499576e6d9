#pragma once

#include <memory>
#include <optional>
#include <string>

#include "session/link.h"
#include "session/local_kernel.h"
#include "session/own_sessions.h"

namespace sidecard::session {

// Reaches named sessions through the session service. A command's session without a name is its own to read.
class LinkedSessions final : public OwnSessions {
 public:
  // For a command, with the value of --session. Gives up root; see Link::describe().
  static Result<std::unique_ptr<LinkedSessions>> connect(const std::string& server,
                                                         const std::optional<std::string>& name);
  // For one of the gateway's owners.
  LinkedSessions(std::shared_ptr<Link> link, std::optional<std::string> owner)
      : link_(std::move(link)), owner_(std::move(owner)) {}

  Result<ServerInfo> describe() override;
  Result<std::vector<Tool>> list_tools() override { return link_->list_tools(); }
  Result<std::vector<SessionInfo>> list() override;
  Result<std::optional<std::string>> default_id() override;
  [[nodiscard]] std::string new_id() const override;
  Result<std::unique_ptr<Submission>> submit(const std::string& id, Entry entry, Request request,
                                             std::function<void(Execution)> done) override;
  Result<> end(const std::string& id, Folder folder) override;

  // Ends the session without a name, and returns its folder if that is kept. May run the event loop briefly.
  std::optional<std::string> close();

 private:
  [[nodiscard]] bool is_local(const std::string& id) const { return local_ && id == link_->session_id(); }
  // What names the session to the supervisor.
  [[nodiscard]] Result<Json> address_of(const std::string& id) const;

  std::shared_ptr<Link> link_;
  std::optional<std::string> owner_;
  std::optional<std::string> name_;
  std::unique_ptr<LocalKernel> local_;
  std::string prefix_;  // Of the ids of the owner's named sessions.
};

}  // namespace sidecard::session
