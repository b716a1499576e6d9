#include "session_test.h"

namespace sidecard::test {
namespace {

using SessionLimits = SessionTest;
using SessionLimitsVm = SessionTest;

const std::string own_cgroup = "cd /sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup); ";

TEST_F(SessionLimits, OneThatIsSetAndCannotBeEnforcedFailsTheStart) {
  for (const char* key :
       {"session_tasks_max = 64", "session_cpu_quota = '50%'", "session_network = 'loopback'"}) {
    write_file(scratch("lab.toml"), config(key));
    EXPECT_TRUE(failed_with(run("sidecard run --no-systemd " + scratch("lab.toml")), "cannot be enforced"))
        << key;
  }
  const User alice;
  write_file(scratch("lab.toml"), config("session_network = 'loopback'"));
  EXPECT_TRUE(failed_with(run(alice.runs("sidecard run " + scratch("lab.toml"))), "without root"));
}

TEST_F(SessionLimitsVm, ByDefaultSessionsYieldAndTheirTasksAreBounded) {
  start();
  EXPECT_EQ(
      sh(session(own_cgroup + "cat pids.max ../cpu.weight ../../*-model.scope/cpu.weight ../io.weight")),
      "4096\n20\n100\ndefault 20");
}

TEST_F(SessionLimitsVm, TheKeysBindForkedKernelsToo) {
  start("preload = ['json']\nsession_tasks_max = 8\nsession_cpu_quota = '90%'\nsession_network = 'loopback'");
  sh("ip address add 192.0.2.1/32 dev lo");
  McpClient client;

  EXPECT_EQ(client.printed("import os; _ = os.system(r'''" + own_cgroup + "cat pids.max cpu.max''')"),
            "8\n90000 100000");
  client.execute("import socket\nout = socket.socket(type=socket.SOCK_DGRAM)");
  EXPECT_EQ(client.printed("out.sendto(b'x', ('127.0.0.1', 9))"), "1");
  EXPECT_THAT(field(client.execute("out.sendto(b'x', ('192.0.2.1', 9))"), "error"),
              HasSubstr("PermissionError"));
  EXPECT_TRUE(succeeded(run(session("curl -sf $MODEL_URL/health"))));
  sh("ip address delete 192.0.2.1/32 dev lo");
}

TEST_F(SessionLimitsVm, WhatSessionsLeaveInSharedMemoryEndsWithThem) {
  start("memory_max = '200M'");
  for (int round = 0; round < 4; ++round)
    EXPECT_TRUE(succeeded(run(session("head -c 70M /dev/zero >/dev/shm/left-$$", round < 2 ? "" : "named"))));

  const std::string held =
      "awk '/^shmem / { print $2 }' /sys/fs/cgroup/sidecard.slice/sidecard-lab.slice/memory.stat";
  EXPECT_TRUE(eventually([&] { return std::stoll(sh(held)) < 1 << 20; }));
  EXPECT_EQ(server().sidecar("model").restarts, 0);
}

}  // namespace
}  // namespace sidecard::test
