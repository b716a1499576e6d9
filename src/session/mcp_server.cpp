#include "session/mcp_server.h"

#include <algorithm>
#include <array>

#include "base/json.h"
#include "base/log.h"
#include "session/mcp_tool.h"
#include "version.h"

namespace sidecard::session {
namespace {

struct HandshakeRevision {
  const char* version;
  JsonRpc::Dialect dialect;
};

constexpr const char* stateless_version = "2026-07-28";
// Newest first.
constexpr std::array handshake_revisions{
    HandshakeRevision{"2025-11-25", {}},
    HandshakeRevision{"2025-06-18", {.unknown_id_is_null = true}},
    HandshakeRevision{"2025-03-26", {.has_batches = true, .unknown_id_is_null = true}},
    HandshakeRevision{"2024-11-05", {.unknown_id_is_null = true}},
};

constexpr const char* version_key = "io.modelcontextprotocol/protocolVersion";
constexpr const char* capabilities_key = "io.modelcontextprotocol/clientCapabilities";

constexpr size_t max_waiting_requests = 1024;

Json supported_versions() {
  Json versions = Json::array({stateless_version});
  for (const HandshakeRevision& revision : handshake_revisions) versions.push_back(revision.version);
  return versions;
}

// Null if there is none.
const HandshakeRevision* handshake_revision(const Json& version) {
  const auto* const found =
      std::ranges::find_if(handshake_revisions, [&](const auto& each) { return version == each.version; });
  return found == handshake_revisions.end() ? nullptr : found;
}

Json server_info() {
  return {{"name", "sidecard"}, {"version", embedded::version}};
}

Json introduction(const ServerInfo& server_info) {
  Json result = {{"capabilities", {{"tools", Json::object()}}}};
  if (!server_info.server_description.empty()) result["instructions"] = server_info.server_description;
  return result;
}

// Nothing is worth caching: asking again is cheap, and a reload may change the answer.
Json with_cache_hints(Json result) {
  result.update({{"ttlMs", 0}, {"cacheScope", "private"}});
  return result;
}

}  // namespace

McpServer::McpServer(Runner& runner, std::function<void(std::string)> send)
    : runner_(runner),
      rpc_({.request = std::bind_front(&McpServer::admit, this),
            .notification =
                [this](const std::string& method, const Json& params) {
                  if (method == "notifications/cancelled") cancel(member_of(params, "requestId"));
                },
            .send = std::move(send)}) {}

void McpServer::admit(const JsonRpc::Ticket& ticket, const std::string& method, const Json& params) {
  const Json& meta = member_of(params, "_meta");
  const Json& version = member_of(meta, version_key);
  const Origin origin{.ticket = ticket, .stateless = version == stateless_version};
  if (version.is_string() && !origin.stateless && handshake_revision(version) == nullptr) {
    return rpc_.refuse(ticket, JsonRpc::Code::unsupported_version, "Unsupported protocol version",
                       {{"supported", supported_versions()}, {"requested", version}});
  }
  const Json& capabilities = member_of(meta, capabilities_key);
  const bool needs_meta = !version.is_null() || !capabilities.is_null() || method == "server/discover";
  if (needs_meta && (!version.is_string() || !capabilities.is_object())) {
    return refuse_params(origin, fmt::format("_meta needs {} and {}", version_key, capabilities_key));
  }
  serve(origin, method, params);
}

void McpServer::serve(const Origin& origin, const std::string& method, const Json& params) {
  if (method == "tools/call") return call_tool(origin, params);
  if (method == "tools/list") return list_tools(origin, params);
  if (method == "server/discover") return discover(origin);
  if (origin.stateless && method == "subscriptions/listen") return listen(origin, params);
  if (!origin.stateless && method == "initialize") return initialize(origin, params);
  if (!origin.stateless && method == "ping") return respond(origin, Json::object());
  rpc_.refuse(origin.ticket, JsonRpc::Code::method_not_found, "there is no method " + method);
}

void McpServer::initialize(const Origin& origin, const Json& params) {
  const Json& wanted = member_of(params, "protocolVersion");
  if (!wanted.is_string()) return refuse_params(origin, "protocolVersion must be a string");
  const HandshakeRevision* known = handshake_revision(wanted);
  const HandshakeRevision& agreed = known != nullptr ? *known : handshake_revisions.front();
  rpc_.set_dialect(agreed.dialect);
  Json result = introduction(runner_.server_info());
  result["protocolVersion"] = agreed.version;
  result["serverInfo"] = server_info();
  respond(origin, std::move(result));
}

void McpServer::discover(const Origin& origin) {
  Json result = introduction(runner_.server_info());
  result["supportedVersions"] = supported_versions();
  respond({.ticket = origin.ticket, .stateless = true}, with_cache_hints(std::move(result)));
}

// We have no notifications, so the stream stays silent until the client cancels it or leaves.
void McpServer::listen(const Origin& origin, const Json& params) {
  if (!member_of(params, "notifications").is_object()) {
    return refuse_params(origin, "notifications must be an object");
  }
  rpc_.notify("notifications/subscriptions/acknowledged",
              {{"_meta", {{"io.modelcontextprotocol/subscriptionId", origin.ticket.id}}},
               {"notifications", Json::object()}});
  rpc_.drop(origin.ticket);
}

void McpServer::list_tools(const Origin& origin, const Json& params) {
  if (!member_of(params, "cursor").is_null()) return refuse_params(origin, "the list has only one page");
  if (listings_.size() >= max_waiting_requests) {
    return rpc_.refuse(origin.ticket, JsonRpc::Code::invalid_request, "too many requests are waiting");
  }
  listings_.push_back(origin);
  if (!std::exchange(listing_, true)) runner_.list_tools(std::bind_front(&McpServer::answer_listings, this));
}

void McpServer::answer_listings(const Result<std::vector<Tool>>& tools) {
  listing_ = false;
  // Clients drop a server whose list fails, and the cause may pass. Each call reports it while it lasts.
  if (!tools) log::warning(tools.error().message);
  const Json result = {
      {"tools", Json::array({tool_definition(runner_.server_info(), tools.value_or(std::vector<Tool>()))})}};
  for (const Origin& origin : std::exchange(listings_, {})) {
    respond(origin, origin.stateless ? with_cache_hints(result) : result);
  }
}

void McpServer::call_tool(const Origin& origin, const Json& params) {
  if (member_of(params, "name") != tool_name(runner_.server_info())) {
    return refuse_params(origin, "unknown tool; the only one is " + tool_name(runner_.server_info()));
  }
  const Json& arguments = member_of(params, "arguments");
  if (!arguments.is_object() && !arguments.is_null())
    return refuse_params(origin, "arguments must be an object");
  Result<Request> request = read_tool_arguments(arguments);
  if (calls_.size() > max_waiting_requests)
    request = fail("{} calls are waiting already", max_waiting_requests);
  // As a result and not as an error of the protocol, so that the model sees it and can try again.
  if (!request) return respond(origin, tool_result({.error = request.error().message}));
  calls_.push_back({.origin = origin, .request = std::move(*request)});
  if (calls_.size() == 1) run_next();
}

void McpServer::run_next() {
  runner_.execute(std::move(calls_.front().request), [this](Execution execution) {
    const Call call = std::move(calls_.front());
    calls_.pop_front();
    if (!call.cancelled) respond(call.origin, tool_result(std::move(execution)));
    if (!calls_.empty()) run_next();
  });
}

void McpServer::cancel(const Json& id) {
  const auto has_id = [&id](const Origin& origin) { return origin.ticket.id == id; };
  if (const auto listing = std::ranges::find_if(listings_, has_id); listing != listings_.end()) {
    rpc_.drop(listing->ticket);
    listings_.erase(listing);
  }
  const auto call = std::ranges::find_if(calls_, has_id, &Call::origin);
  if (call == calls_.end() || std::exchange(call->cancelled, true)) return;
  rpc_.drop(call->origin.ticket);
  if (call == calls_.begin()) return runner_.cancel();
  calls_.erase(call);
}

void McpServer::respond(const Origin& origin, Json result) {
  if (origin.stateless) {
    result["resultType"] = "complete";
    result["_meta"]["io.modelcontextprotocol/serverInfo"] = server_info();
  }
  rpc_.respond(origin.ticket, std::move(result));
}

void McpServer::refuse_params(const Origin& origin, const std::string& message) {
  rpc_.refuse(origin.ticket, JsonRpc::Code::invalid_params, message);
}

}  // namespace sidecard::session
