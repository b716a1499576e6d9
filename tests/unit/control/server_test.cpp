#include "control/server.h"

#include <gmock/gmock.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "base/json.h"
#include "base/loop.h"
#include "control/framing.h"
#include "control/runtime_dir.h"

namespace sidecard::control {
namespace {

class Varlink : public testing::Test {
 protected:
  Varlink() {
    server->add_interface("io.test", "interface io.test");
    server->add_method("io.test.Echo", Access::owner, [](const auto& call) {
      call->notify({{"early", true}});
      call->reply({{"word", call->parameters().at("word").template get<std::string>()}});
    });
  }
  ~Varlink() override { unlink(path_.c_str()); }

  Fd dial(const std::vector<Json>& calls) {
    Fd client(socket(AF_UNIX, SOCK_STREAM, 0));
    EXPECT_EQ(with_socket_address(path_, client.get(), connect), 0);
    for (const Json& call : calls) EXPECT_TRUE(write_all(client.get(), call.dump() + '\0'));
    return client;
  }

  // All replies, up to the server's hang-up.
  static std::vector<Json> replies_on(const Fd& client) {
    shutdown(client.get(), SHUT_WR);
    Framing framing;
    const IoWatch watch(client.get(), EPOLLIN, [&](uint32_t) {
      std::array<char, 4096> chunk{};
      const ssize_t count = read(client.get(), chunk.data(), chunk.size());
      if (count <= 0 || !framing.append({chunk.data(), static_cast<size_t>(count)})) quit_loop();
    });
    run_loop();
    std::vector<Json> replies;
    while (framing.has_message()) replies.push_back(framing.take().value());
    return replies;
  }

  static Json echo(const Json& word, const char* flag = "none") {
    return {{"method", "io.test.Echo"}, {"parameters", {{"word", word}}}, {flag, true}};
  }

 private:
  std::string path_ = fmt::format("{}sidecard-test-{}", testing::TempDir(), getpid());

 protected:
  std::unique_ptr<Server> server = Server::listen(path_).value();
};

TEST_F(Varlink, AnswersPipelinedCallsInOrderAndHonoursTheirFlags) {
  const auto replies = replies_on(dial({echo("a"), echo("b", "oneway"), echo("c", "more")}));
  EXPECT_EQ(Json(replies),
            Json::parse(R"([{"parameters": {"word": "a"}}, {"parameters": {"early": true}, "continues": true},
                                           {"parameters": {"word": "c"}}])"));
}

TEST_F(Varlink, NamesEachKindOfBadCall) {
  std::vector<std::string> errors;
  for (const Json& reply : replies_on(
           dial({echo(7), {{"method", "io.test.Other"}}, {{"method", "io.other.Echo"}}, {{"method", 1}}}))) {
    errors.push_back(reply.value("error", ""));
  }
  EXPECT_THAT(errors, testing::ElementsAre(
                          "org.varlink.service.InvalidParameter", "org.varlink.service.MethodNotFound",
                          "org.varlink.service.InterfaceNotFound", "org.varlink.service.InterfaceNotFound"));
}

TEST_F(Varlink, AStalledCallerHoldsUpNobodyAndItsLeavingIsNoticed) {
  std::shared_ptr<Call> held;
  server->add_method("io.test.Wait", Access::owner, [&held](const auto& call) {
    held = call;
    call->on_abandoned(quit_loop);
    quit_loop();
  });
  Fd waiting = dial({{{"method", "io.test.Wait"}}});
  run_loop();
  const Fd halfway = dial({});
  ASSERT_TRUE(write_all(halfway.get(), "{\"method\":"));
  EXPECT_EQ(replies_on(dial({echo("a")})).size(), 1U);
  waiting.reset();
  run_loop();
  held->reply({});
}

}  // namespace
}  // namespace sidecard::control
