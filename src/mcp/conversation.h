#pragma once

#include <functional>
#include <list>
#include <memory>
#include <string>

#include "mcp/json_rpc.h"
#include "mcp/tools.h"

namespace sidecard::mcp {

// The Model Context Protocol with one client, free of any transport. It serves both the revisions that begin
// with "initialize" and the stateless one, whose requests each name their version.
//
// Destroying it ends no session and no job, and calls no sink. A sink must not do so from inside its call.
class Conversation {
 public:
  // `base_url` is the gateway's, or empty.
  Conversation(std::shared_ptr<Account> account, std::string base_url);

  // A message or a batch. The sink may be finished from inside this call.
  void post(const Json& message, Sink sink) { rpc_.receive(message, std::move(sink)); }
  // The response to what was no JSON.
  [[nodiscard]] Json parse_error(const std::string& message) const;
  // Interrupts what the waiting requests have started.
  void cancel_all();
  // Also closes the session that this conversation has opened for calls that named none.
  void end();

  // No request waits for its response.
  [[nodiscard]] bool idle() const { return requests_.empty(); }

 private:
  struct Origin {
    JsonRpc::Ticket ticket;
    bool stateless = false;
  };
  struct Request {
    Origin origin;
    std::shared_ptr<Pending> pending;
    Timer progress;
  };
  using Answer = std::function<void(Result<Json>)>;

  void admit(const JsonRpc::Ticket& ticket, const std::string& method, const Json& params);
  void serve(const Origin& origin, const std::string& method, const Json& params);
  void initialize(const Origin& origin, const Json& params);
  void discover(const Origin& origin);
  void listen(const Origin& origin, const Json& params);
  void list(const Origin& origin, const Json& params, const std::function<Json()>& make);
  Json list_tools();
  void call_tool(const Origin& origin, const Json& params);
  void read_resource(const Origin& origin, const Json& params);
  std::shared_ptr<Pending> await(const Origin& origin, const Json& params, Answer answer);
  void cancel(const Json& id);
  Result<> refresh();
  static void respond(const Origin& origin, Json result);
  void refuse_params(const Origin& origin, const std::string& message);

  Tools tools_;
  JsonRpc rpc_;
  session::ServerInfo server_;  // As last heard.
  std::list<Request> requests_;
};

}  // namespace sidecard::mcp
