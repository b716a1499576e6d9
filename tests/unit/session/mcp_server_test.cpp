#include "session/mcp_server.h"

#include <gtest/gtest.h>

#include "base/json.h"

namespace sidecard::session {
namespace {

class McpProtocol : public ::testing::Test, public Runner {
 protected:
  void execute(Request /*request*/, std::function<void(const Execution&)> done) override {
    finish_ = std::move(done);
  }
  void cancel() override {}
  void list_tools(std::function<void(const Result<std::vector<Tool>>&)> /*done*/) override {}

  // The last response so far.
  Json ask(const char* method, const Json& params) {
    server_.receive(Json{{"jsonrpc", "2.0"}, {"id", 1}, {"method", method}, {"params", params}});
    return response_;
  }

  static Json meta(const char* version) {
    return {{"io.modelcontextprotocol/protocolVersion", version},
            {"io.modelcontextprotocol/clientCapabilities", Json::object()}};
  }

  Json response_;
  std::function<void(const Execution&)> finish_;
  McpServer server_{{.name = "lab", .server_description = "Be careful."}, *this, [this](const Json& message) {
                      response_ = message;
                    }};
};

TEST_F(McpProtocol, AgreesOnTheNewestVersionThatTheClientCanKnow) {
  const auto agreed = [&](const char* wanted) {
    return ask("initialize", {{"protocolVersion", wanted}})["result"]["protocolVersion"];
  };
  EXPECT_EQ(agreed("2025-06-18"), "2025-06-18");
  EXPECT_EQ(agreed("2025-03-26"), "2024-11-05");
  EXPECT_EQ(agreed("2099-01-01"), "2025-11-25");
}

TEST_F(McpProtocol, ServesStatelessRequestsWithoutAHandshake) {
  Json discovered = ask("server/discover", {{"_meta", meta("2026-07-28")}})["result"];
  EXPECT_EQ(discovered["supportedVersions"][0], "2026-07-28");
  EXPECT_EQ(discovered["instructions"], "Be careful.");

  ask("tools/call",
      {{"_meta", meta("2026-07-28")}, {"name", "execute_lab_code"}, {"arguments", {{"code", "1"}}}});
  finish_({.out = "1\n"});
  EXPECT_EQ(response_["result"]["resultType"], "complete");
  EXPECT_EQ(response_["result"]["structuredContent"]["stdout"], "1\n");

  EXPECT_EQ(ask("tools/list", {{"_meta", meta("2099-01-01")}})["error"]["code"], -32022);
}

}  // namespace
}  // namespace sidecard::session
