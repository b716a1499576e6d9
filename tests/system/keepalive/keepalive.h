#pragma once

#include <csignal>

#include "support/system_test.h"

namespace sidecard::test {

using ::testing::AllOf;

// For a server with a fake sidecar named "model".
class KeepAliveTest : public SystemTest {
 protected:
  [[nodiscard]] std::string model(const std::vector<std::string>& flags = {}) const {
    return fake_sidecar_table("model", port, flags);
  }

  [[nodiscard]] std::string ask(const std::string& path) const { return http_get(url + path).body; }
  [[nodiscard]] pid_t model_pid() const { return std::stoi(ask("/pid")); }

  [[nodiscard]] static bool recovers(const Server& server, int restarts = 1) {
    return eventually([&] {
      const SidecarStatus status = server.sidecar("model");
      return status.state == "ready" && status.restarts == restarts;
    });
  }

  const uint16_t port = free_port();
  const std::string url = local_url(port);
};

}  // namespace sidecard::test
