#include "session/mcp_server.h"

#include <algorithm>
#include <array>

#include "base/json.h"
#include "base/log.h"
#include "session/mcp_tool.h"
#include "version.h"

namespace sidecard::session {
namespace {

constexpr std::string_view stateless_version = "2026-07-28";
// Newest first. 2025-03-26 is missing because it alone requires batches.
constexpr std::array<std::string_view, 3> handshake_versions = {"2025-11-25", "2025-06-18", "2024-11-05"};

constexpr const char* version_key = "io.modelcontextprotocol/protocolVersion";
constexpr const char* capabilities_key = "io.modelcontextprotocol/clientCapabilities";

constexpr int parse_error = -32700;
constexpr int invalid_request = -32600;
constexpr int method_not_found = -32601;
constexpr int invalid_params = -32602;
constexpr int unsupported_version = -32022;

constexpr size_t max_waiting_calls = 1024;

// Null where `object` has no such member, or is no object.
const Json& member_of(const Json& object, const char* name) {
  static const Json null;
  return object.contains(name) ? object[name] : null;
}

Json supported_versions() {
  Json versions = handshake_versions;
  versions.insert(versions.begin(), stateless_version);
  return versions;
}

Json server_info() {
  return {{"name", "sidecard"}, {"version", embedded::version}};
}

Json introduction(const Offer& offer) {
  Json result = {{"capabilities", {{"tools", Json::object()}}}};
  if (!offer.server_description.empty()) result["instructions"] = offer.server_description;
  return result;
}

// Nothing is worth caching: asking again is cheap, and a reload may change the answer.
Json with_cache_hints(Json result) {
  result.update({{"ttlMs", 0}, {"cacheScope", "private"}});
  return result;
}

}  // namespace

struct McpServer::Origin {
  Json id;
  bool stateless = false;
};

struct McpServer::Call {
  Origin origin;
  Request request;
  bool cancelled = false;
};

McpServer::McpServer(Offer offer, Runner& runner, std::function<void(const Json&)> send)
    : offer_(std::move(offer)), runner_(runner), send_(std::move(send)) {}

McpServer::~McpServer() = default;

void McpServer::receive(const Result<Json>& message) {
  if (!message) {
    const bool is_json = message.error().code == EINVAL;
    return refuse(nullptr, is_json ? invalid_request : parse_error, message.error().message);
  }
  const Json& id = member_of(*message, "id");
  const Json& method = member_of(*message, "method");
  const Json& params = member_of(*message, "params");
  const bool has_id = id.is_string() || id.is_number_integer();
  if (method.is_null() && (message->contains("result") || message->contains("error"))) return;
  if (member_of(*message, "jsonrpc") != "2.0" || !method.is_string() || has_id != message->contains("id")) {
    return refuse(has_id ? id : Json(), invalid_request,
                  R"(a request needs "jsonrpc": "2.0", a method, and a string or an integer as its id)");
  }
  if (!has_id) {
    if (method == "notifications/cancelled") cancel(member_of(params, "requestId"));
    return;
  }

  const Json& meta = member_of(params, "_meta");
  const Json& version = member_of(meta, version_key);
  const Origin origin{.id = id, .stateless = version == stateless_version};
  if (!version.is_null() && std::ranges::count(supported_versions(), version) == 0) {
    return refuse(id, unsupported_version, "Unsupported protocol version",
                  {{"supported", supported_versions()}, {"requested", version}});
  }
  if (origin.stateless && !member_of(meta, capabilities_key).is_object()) {
    return refuse(id, invalid_params, fmt::format("_meta lacks {}", capabilities_key));
  }
  serve(origin, method, params);
}

void McpServer::serve(const Origin& origin, const std::string& method, const Json& params) {
  if (method == "tools/call") return call_tool(origin, params);
  if (method == "tools/list") return list_tools(origin);
  if (method == "initialize") return initialize(origin, params);
  if (method == "ping") return respond(origin, Json::object());
  if (method != "server/discover") return refuse(origin.id, method_not_found, "there is no method " + method);
  Json result = introduction(offer_);
  result["supportedVersions"] = supported_versions();
  respond({.id = origin.id, .stateless = true}, with_cache_hints(std::move(result)));
}

void McpServer::initialize(const Origin& origin, const Json& params) {
  const Json& wanted = member_of(params, "protocolVersion");
  if (!wanted.is_string()) return refuse(origin.id, invalid_params, "protocolVersion must be a string");
  // Versions are dates, and a client knows those before its own rather than those after it.
  const auto* const known = std::ranges::find_if(handshake_versions, [&](std::string_view version) {
    return version <= wanted.get_ref<const std::string&>();
  });
  Json result = introduction(offer_);
  result["protocolVersion"] = known != handshake_versions.end() ? *known : handshake_versions.front();
  result["serverInfo"] = server_info();
  respond(origin, std::move(result));
}

void McpServer::list_tools(const Origin& origin) {
  ++listings_;
  runner_.list_tools([this, origin](const Result<std::vector<Tool>>& tools) {
    // Clients drop a server whose list fails, and the cause may pass. Each call reports it while it lasts.
    if (!tools) log::warning(tools.error().message);
    const Json result = {
        {"tools", Json::array({tool_definition(offer_, tools.value_or(std::vector<Tool>()))})}};
    --listings_;
    respond(origin, origin.stateless ? with_cache_hints(result) : result);
  });
}

void McpServer::call_tool(const Origin& origin, const Json& params) {
  if (member_of(params, "name") != tool_name(offer_)) {
    return refuse(origin.id, invalid_params, "unknown tool; the only one is " + tool_name(offer_));
  }
  Result<Request> request = read_tool_arguments(member_of(params, "arguments"));
  if (calls_.size() > max_waiting_calls) request = fail("{} calls are waiting already", max_waiting_calls);
  // As a result and not as an error of the protocol, so that the model sees it and can try again.
  if (!request) return respond(origin, tool_result({.error = request.error().message}));
  calls_.push_back(std::make_unique<Call>(Call{.origin = origin, .request = std::move(*request)}));
  if (calls_.size() == 1) run_next();
}

void McpServer::run_next() {
  runner_.execute(std::move(calls_.front()->request), [this](const Execution& execution) {
    const std::unique_ptr<Call> call = std::move(calls_.front());
    calls_.pop_front();
    if (!call->cancelled) respond(call->origin, tool_result(execution));
    if (!calls_.empty()) run_next();
  });
}

void McpServer::cancel(const Json& id) {
  const auto call = std::ranges::find_if(calls_, [&](const auto& each) { return each->origin.id == id; });
  if (call == calls_.end()) return;
  if (call != calls_.begin()) {
    calls_.erase(call);
  } else if (!std::exchange((*call)->cancelled, true)) {
    runner_.cancel();
  }
}

void McpServer::respond(const Origin& origin, Json result) {
  if (origin.stateless) {
    result["resultType"] = "complete";
    result["_meta"]["io.modelcontextprotocol/serverInfo"] = server_info();
  }
  send_({{"jsonrpc", "2.0"}, {"id", origin.id}, {"result", std::move(result)}});
}

void McpServer::refuse(const Json& id, int code, const std::string& message, const Json& data) {
  Json error = {{"code", code}, {"message", message}};
  if (!data.is_null()) error["data"] = data;
  send_({{"jsonrpc", "2.0"}, {"id", id}, {"error", std::move(error)}});
}

void McpServer::refuse(const Json& id, int code, const std::string& message) {
  refuse(id, code, message, nullptr);
}

}  // namespace sidecard::session
