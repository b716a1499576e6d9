#include <gmock/gmock.h>

#include "status/metrics_text.h"

namespace sidecard::status {
namespace {

using ::testing::HasSubstr;

TEST(MetricsText, LabelsEachValueAndLeavesOutWhatIsUnknown) {
  const std::string text = metrics_text({.name = "lab",
                                         .sidecars = {{.name = "model",
                                                       .state = lifecycle::State::ready,
                                                       .memory = Memory{.pressure = 100.0},
                                                       .cpu_pressure = 12.34,
                                                       .failures = {{"exit", 2}}}}});

  EXPECT_THAT(text,
              HasSubstr("sidecard_sidecar_cpu_pressure_percent{server=\"lab\",sidecar=\"model\"} 12.34\n"));
  EXPECT_THAT(text, HasSubstr("memory_pressure_percent{server=\"lab\",sidecar=\"model\"} 100\n"));
  EXPECT_THAT(text, HasSubstr("failures_total{server=\"lab\",sidecar=\"model\",reason=\"exit\"} 2\n"));
  EXPECT_THAT(text, HasSubstr("sidecar=\"model\",state=\"ready\"} 1\n"));
  EXPECT_THAT(text, HasSubstr("sidecar=\"model\",state=\"idle\"} 0\n"));
  EXPECT_THAT(text, testing::Not(HasSubstr("load_seconds")));
}

TEST(MetricsText, AFailedReloadLeavesTheServerReady) {
  Server server{.name = "lab", .state = ServerState::ready};
  EXPECT_THAT(metrics_text(server), HasSubstr("sidecard_server_last_reload_failed{server=\"lab\"} 0\n"));
  server.last_reload = Reload{.succeeded = false};
  EXPECT_THAT(metrics_text(server), HasSubstr("sidecard_server_last_reload_failed{server=\"lab\"} 1\n"));
  EXPECT_THAT(metrics_text(server), HasSubstr("sidecard_server_ready{server=\"lab\"} 1\n"));
}

}  // namespace
}  // namespace sidecard::status
