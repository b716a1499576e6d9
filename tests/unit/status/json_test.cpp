#include "status/json.h"

#include <gmock/gmock.h>

#include "base/json.h"
#include "control/supervisor_interface.h"
#include "support/must.h"

namespace sidecard::status {
namespace {

using ::testing::HasSubstr;

// Every member that 0.2.0 can send, and a sidecar with only those that it always sends.
Json reply_of_0_2_0() {
  return Json::parse(R"({
    "name": "lab", "description": "A lab", "state": "degraded", "summary": "degraded", "pid": 7,
    "version": "0.2.0", "uptime_s": 9.5, "slice": "sidecard-lab.slice", "memory_bytes": 5000000000,
    "memory_max_bytes": 6000000000, "memory_source": "pss", "hosted_server": null,
    "sessions": [{"id": 1, "unit": "s.scope", "pid": 9, "command": "python", "caller": 1000, "uptime_s": 0.25,
                  "memory_bytes": 3}],
    "sidecars": [
      {"name": "model", "state": "unhealthy", "detail": "unhealthy for 1 s", "url": "http://127.0.0.1:1",
       "pid": 8, "unit": "m.scope", "restarts": 2, "uptime_s": 1.5, "load_time_s": 0.5, "memory_bytes": 6,
       "memory": {"source": "cgroup", "anonymous_bytes": 1, "mapped_bytes": 2, "cache_bytes": 3,
                  "peak_bytes": 7, "max_bytes": 9, "high_bytes": 8, "throttled": 4, "pressure": 1.25},
       "cpu_s": 0.75, "cpu_pressure": null, "last_probe": "HTTP 500",
       "last_failure": {"reason": "exit", "message": "exited", "time": 1700000000.5, "exit_status": 3,
                        "signal": 9, "memory_limit_bytes": 9, "server_memory_limit_bytes": 10,
                        "memory_peak_bytes": 8, "last_probe": "HTTP 503", "listens_on": [], "last_lines": ["a"]},
       "failures": {"exit": 2}, "unloads": {"idle": 1}, "last_unload": {"reason": "idle", "message": "was idle"},
       "traffic": {"waiting": 1, "in_flight": 2, "calls": 3, "connections": 4}},
      {"name": "other", "state": "stopped", "detail": "stopped", "url": "http://127.0.0.1:2", "pid": null,
       "unit": null, "restarts": 0, "load_time_s": null, "memory_bytes": 0, "last_failure": null,
       "failures": {}, "unloads": {}}]})");
}

TEST(StatusJson, OnlyAddsToWhatAReleasedSupervisorSends) {
  const Server server = test::must(decode(reply_of_0_2_0()));
  EXPECT_EQ(server.sidecars.at(0).state, lifecycle::State::unhealthy);
  EXPECT_EQ(server.sidecars.at(0).uptime, 1500ms);
  EXPECT_FALSE(server.last_reload_failed());
  for (const Json& change : Json::diff(reply_of_0_2_0(), encode(server)))
    EXPECT_EQ(change["op"], "add") << change;
}

TEST(StatusJson, CarriesDrainingCopiesAndTheLastReloadAsTheInterfaceSays) {
  Json reply = encode(test::must(decode(reply_of_0_2_0())));
  reply["last_reload"] =
      Json::parse(R"({"time": 1.5, "succeeded": false, "message": "no", "changes": ["a"]})");
  reply["sidecars"][0]["draining"] =
      Json::parse(R"([{"pid": 5, "unit": null, "memory_bytes": 6, "in_flight": 7, "stops_in_s": 8.5}])");
  EXPECT_EQ(encode(test::must(decode(reply))), reply);

  const Json& model = reply["sidecars"][0];
  for (const Json& object : {reply, reply["last_reload"], reply["sessions"][0], model, model["draining"][0],
                             model["memory"], model["last_failure"], model["traffic"]}) {
    for (const auto& member : object.items()) {
      EXPECT_THAT(std::string(embedded::supervisor_interface),
                  ::testing::ContainsRegex("[ (]" + member.key() + ": "));
    }
  }
}

TEST(StatusJson, SkipsUnknownMembersAndRefusesWrongOnes) {
  EXPECT_EQ(test::must(decode(Json{{"name", "lab"}, {"newer", 1}})).name, "lab");
  EXPECT_THAT(decode(Json{{"state", "dancing"}}).error().message, HasSubstr("dancing"));
  for (const char* text : {"[]", R"({"pid": "7"})", R"({"sidecars": {}})", R"({"sidecars": [1]})"}) {
    EXPECT_FALSE(decode(Json::parse(text))) << text;
  }
}

}  // namespace
}  // namespace sidecard::status
