#include "session/mcp_server.h"

#include <gtest/gtest.h>

namespace sidecard::session {
namespace {

class McpProtocol : public ::testing::Test, public Runner {
 protected:
  void execute(Request request, std::function<void(Execution)> done) override {
    code_ = std::move(request.code);
    finish_ = std::move(done);
  }
  void cancel() override {}
  [[nodiscard]] const ServerInfo& server_info() const override { return server_info_; }
  void list_tools(std::function<void(const Result<std::vector<Tool>>&)> done) override {
    listed_ = std::move(done);
  }

  // What the server has sent since the last look, or null.
  Json sent() { return std::exchange(sent_, {}); }
  Json tell(const Json& message) {
    server_.receive(message.dump() + "\n");
    return sent();
  }
  Json ask(const char* method, const Json& params) { return tell(request(1, method, params)); }
  Json error_of(const char* method, const Json& params) { return ask(method, params)["error"]["code"]; }
  Json agree_on(const char* version) {
    return ask("initialize", {{"protocolVersion", version}})["result"]["protocolVersion"];
  }
  void finish(Execution execution) { std::exchange(finish_, {})(std::move(execution)); }

  static Json request(int id, const char* method, const Json& params = Json::object()) {
    return {{"jsonrpc", "2.0"}, {"id", id}, {"method", method}, {"params", params}};
  }
  static Json cancellation(int id) {
    return {{"jsonrpc", "2.0"}, {"method", "notifications/cancelled"}, {"params", {{"requestId", id}}}};
  }
  static Json stateless(Json params = Json::object(), const Json& version = "2026-07-28") {
    params["_meta"] = {{"io.modelcontextprotocol/protocolVersion", version},
                       {"io.modelcontextprotocol/clientCapabilities", Json::object()}};
    return params;
  }

  const Json call_ = {{"name", "execute_lab_code"}, {"arguments", {{"code", "1"}}}};
  Json sent_;
  std::string code_;
  std::function<void(Execution)> finish_;
  std::function<void(const Result<std::vector<Tool>>&)> listed_;
  ServerInfo server_info_{.name = "lab", .server_description = "Be careful."};
  McpServer server_{*this, [this](const std::string& line) {
                      EXPECT_TRUE(std::exchange(sent_, Json::parse(line)).is_null());
                    }};
};

TEST_F(McpProtocol, AgreesOnTheClientsVersionOrElseTheNewest) {
  for (const char* version : {"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"}) {
    EXPECT_EQ(agree_on(version), version);
  }
  EXPECT_EQ(agree_on("2025-01-01"), "2025-11-25");
  EXPECT_EQ(agree_on("2026-07-28"), "2025-11-25");
}

TEST_F(McpProtocol, ServesStatelessRequestsWithoutAHandshake) {
  Json discovered = ask("server/discover", stateless())["result"];
  EXPECT_EQ(discovered["supportedVersions"][0], "2026-07-28");
  EXPECT_EQ(discovered["instructions"], "Be careful.");

  ask("tools/call", stateless(call_));
  finish({.out = "1\n"});
  Json result = sent()["result"];
  EXPECT_EQ(result["resultType"], "complete");
  EXPECT_EQ(result["structuredContent"]["stdout"], "1\n");
}

TEST_F(McpProtocol, AnswersACallWithHalfASurrogatePair) {
  agree_on("2025-11-25");
  server_.receive(R"({"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "execute_lab_code", )"
                  R"("arguments": {"code": "\ud83d\ud83d\uDE00\ude00 \\ud83d \ud55c \uD83D"}}, "id": 7})"
                  "\n");
  ASSERT_EQ(code_, "\uFFFD😀\uFFFD \\ud83d 한 \uFFFD");
  finish({});
  EXPECT_EQ(sent()["id"], 7);
}

TEST_F(McpProtocol, HoldsStatelessRequestsToTheirRevision) {
  EXPECT_EQ(error_of("tools/list", stateless({}, "2099-01-01")), -32022);
  EXPECT_EQ(error_of("tools/list", stateless({}, 7)), -32602);
  EXPECT_EQ(error_of("tools/list", stateless({}, nullptr)), -32602);
  EXPECT_EQ(error_of("server/discover", Json::object()), -32602);
  EXPECT_EQ(error_of("ping", stateless()), -32601);
  EXPECT_EQ(error_of("initialize", stateless({{"protocolVersion", "2025-11-25"}})), -32601);
}

TEST_F(McpProtocol, ASubscriptionIsAcknowledgedWithNothingToCome) {
  EXPECT_EQ(ask("subscriptions/listen", stateless({{"notifications", {{"toolsListChanged", true}}}})),
            Json::parse(R"({"jsonrpc": "2.0", "method": "notifications/subscriptions/acknowledged", "params":
                           {"_meta": {"io.modelcontextprotocol/subscriptionId": 1}, "notifications": {}}})"));
  EXPECT_TRUE(server_.idle());
}

TEST_F(McpProtocol, RefusesMalformedParams) {
  EXPECT_EQ(error_of("ping", 7), -32600);
  EXPECT_EQ(error_of("tools/list", {{"cursor", ""}}), -32602);
  EXPECT_EQ(error_of("tools/call", {{"name", "execute_lab_code"}, {"arguments", "1"}}), -32602);
  EXPECT_EQ(ask("tools/call", {{"name", "execute_lab_code"}})["result"]["isError"], true);
}

TEST_F(McpProtocol, AnUnknownIdIsNullOnlyInOlderRevisions) {
  EXPECT_FALSE(tell(7).contains("id"));
  agree_on("2025-06-18");
  EXPECT_TRUE(tell(7).at("id").is_null());
}

TEST_F(McpProtocol, ACancelledListingGetsNoResponse) {
  tell(request(1, "tools/list"));
  tell(request(2, "tools/list"));
  tell(cancellation(1));
  listed_(std::vector<Tool>());
  EXPECT_EQ(sent()["id"], 2);
}

TEST_F(McpProtocol, TheListFollowsAReload) {
  server_info_.description = "Changed.";
  tell(request(1, "tools/list"));
  listed_(std::vector<Tool>());
  EXPECT_TRUE(sent()["result"]["tools"][0]["description"].get<std::string>().starts_with("Changed."));
}

TEST_F(McpProtocol, ABatchIsAnsweredAsOneWhenItsLastCallEnds) {
  const Json batch = {request(1, "tools/call", call_), request(2, "tools/call", call_), request(3, "ping"), 4,
                      cancellation(2)};
  EXPECT_EQ(tell(batch)["error"]["code"], -32600);

  agree_on("2025-03-26");
  EXPECT_EQ(tell(Json::array())["error"]["code"], -32600);
  EXPECT_TRUE(tell(Json::array({cancellation(9)})).is_null());
  EXPECT_TRUE(tell(batch).is_null());
  finish({});
  Json ids;
  for (const Json& response : sent()) ids.push_back(response.at("id"));
  EXPECT_EQ(ids, Json::parse("[3, null, 1]"));
}

}  // namespace
}  // namespace sidecard::session
