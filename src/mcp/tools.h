#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/json_fwd.h"
#include "mcp/account.h"
#include "mcp/definitions.h"
#include "mcp/resources.h"

namespace sidecard::mcp {

// A request that may take a while. Whoever holds it can cancel it; destroying it only stops the answer.
struct Pending {
  std::function<void(Result<Json>)> answer;  // Once. It may destroy this.
  std::function<bool()> has_client;          // An answer would reach someone.
  std::shared_ptr<Job> job;                  // What a cancellation interrupts.
  Timer promotion;
};

// Carries out the tools for one conversation.
class Tools {
 public:
  Tools(std::shared_ptr<Account> account, std::string base_url)
      : account_(std::move(account)), base_url_(std::move(base_url)) {}

  // The arguments have passed check_arguments(). Both may answer at once.
  void call(ToolKind kind, const session::ServerInfo& server, const Json& arguments,
            const std::shared_ptr<Pending>& pending);
  void read_file(const FileAddress& file, const std::shared_ptr<Pending>& pending);
  // Closes the session that was opened for calls that named none, unless a job goes on in it.
  void close_own_session();

  [[nodiscard]] Account& account() const { return *account_; }

 private:
  using Waiting = std::weak_ptr<Pending>;

  Result<> dispatch(ToolKind kind, const session::ServerInfo& server, const Json& arguments,
                    const std::shared_ptr<Pending>& pending);
  Result<> execute(const session::ServerInfo& server, const Json& arguments,
                   const std::shared_ptr<Pending>& pending);
  Result<std::shared_ptr<Job>> start_job(const Json& arguments);
  Result<std::shared_ptr<Job>> find_job(const Json& arguments) const;
  void report_job(const std::shared_ptr<Job>& job, const Waiting& waiting) const;
  Result<session::SessionInfo> find_session(const Json& arguments) const;
  [[nodiscard]] Json session_fields(const session::SessionInfo& session, bool in_full) const;
  Result<Json> list_sessions(const Json& arguments) const;
  Result<> inspect(const Json& arguments, const std::shared_ptr<Pending>& pending);
  Result<> query(const std::string& session_id, const char* description, const Json& options,
                 const std::shared_ptr<Pending>& pending, std::function<Json(Json)> shape);
  Result<Json> start_batch(const session::ServerInfo& server, const Json& arguments);
  Result<Json> search_functions(const Json& arguments) const;

  std::shared_ptr<Account> account_;
  std::string base_url_;
  std::optional<std::string> own_session_;
  bool has_executed_ = false;  // In the session of calls that name none.
};

}  // namespace sidecard::mcp
