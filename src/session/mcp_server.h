#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>

#include "base/json_fwd.h"
#include "session/execution.h"
#include "session/link.h"

namespace sidecard::session {

// The Model Context Protocol, without a transport. It serves both the revisions that begin with "initialize"
// and the stateless one, whose requests each name their version. Executions run in the order of their calls.
class McpServer {
 public:
  McpServer(Offer offer, Runner& runner, std::function<void(const Json&)> send);
  ~McpServer();

  // A message, or the reason why a line is none.
  void receive(const Result<Json>& message);
  // No request waits for its response.
  [[nodiscard]] bool idle() const { return calls_.empty() && listings_ == 0; }

 private:
  struct Origin;
  struct Call;

  void serve(const Origin& origin, const std::string& method, const Json& params);
  void initialize(const Origin& origin, const Json& params);
  void list_tools(const Origin& origin);
  void call_tool(const Origin& origin, const Json& params);
  void run_next();
  void cancel(const Json& id);
  void respond(const Origin& origin, Json result);
  void refuse(const Json& id, int code, const std::string& message, const Json& data);
  void refuse(const Json& id, int code, const std::string& message);

  Offer offer_;
  Runner& runner_;
  std::function<void(const Json&)> send_;
  std::deque<std::unique_ptr<Call>> calls_;  // The first is running.
  size_t listings_ = 0;
};

}  // namespace sidecard::session
