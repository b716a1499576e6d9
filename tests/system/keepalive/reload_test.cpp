#include "keepalive.h"

namespace sidecard::test {
namespace {

class Reload : public KeepAliveTest {
 protected:
  Reload() {
    server.start();
    first_pid = model_pid();
  }

  [[nodiscard]] Outcome reload_with(const std::string& toml) const {
    server.configure(toml);
    return server.sidecard("reload");
  }

  const std::string other = fake_sidecar_table("other", free_port());
  const Server server{"reload", other + model()};
  pid_t first_pid = 0;
};

TEST_F(Reload, AppliesOnlyTheDifference) {
  const pid_t removed = server.sidecar("other").pid;
  const std::string added = fake_sidecar_table("added", free_port(), {"--load", "0.2"});
  server.configure("# A comment.\n" + added + model());

  ASSERT_TRUE(succeeded(server.systemctl("reload")));

  EXPECT_EQ(server.sidecar("added").state, "ready");
  EXPECT_FALSE(alive(removed));
  EXPECT_EQ(server.sidecar("other").state, "");
  EXPECT_EQ(model_pid(), first_pid);
  EXPECT_THAT(server.sidecard("env").out, AllOf(HasSubstr("ADDED_URL="), Not(HasSubstr("OTHER_URL="))));
}

TEST_F(Reload, RestartsAChangedSidecar) {
  const pid_t untouched = server.sidecar("other").pid;

  ASSERT_TRUE(succeeded(reload_with(other + model() + "env.VERSION = '2'\n")));

  EXPECT_EQ(ask("/env?VERSION"), "2");
  EXPECT_EQ(server.sidecar("other").pid, untouched);
}

TEST_F(Reload, ANewServerVariableReachesTheSidecars) {
  ASSERT_TRUE(succeeded(reload_with("env.VERSION = '2'\n" + other + model())));
  EXPECT_EQ(ask("/env?VERSION"), "2");
}

TEST_F(Reload, PolicyAppliesWithoutARestart) {
  ASSERT_TRUE(succeeded(reload_with(other + model() +
                                    "restart = false\nafter = ['other']\nliveness_timeout_s = 5\n"
                                    "busy_timeout_s = 6\nreadiness_timeout_s = 7\n")));
  ASSERT_EQ(model_pid(), first_pid);

  kill(first_pid, SIGKILL);

  EXPECT_TRUE(server.reaches("model", "failed"));
}

TEST_F(Reload, AnInvalidFileChangesNothingAndFailsVisibly) {
  EXPECT_TRUE(failed_with(reload_with(model() + "prot = 1\n"), "prot: unknown key"));
  EXPECT_FALSE(server.systemctl("reload").ok());

  EXPECT_TRUE(server.logs("prot: unknown key"));
  EXPECT_EQ(server.property("ActiveState"), "active");
  EXPECT_EQ(server.sidecar("other").state, "ready");
  EXPECT_EQ(model_pid(), first_pid);
}

TEST_F(Reload, AUsersFileMayNameItsServerDifferently) {
  const User alice;
  const std::string table = fake_sidecar_table("model", free_port());
  const Server own("stem", "name = 'other'\n" + table, alice);
  own.start();
  sh("usermod --append --groups systemd-journal " + alice.name());
  EXPECT_TRUE(
      eventually([&] { return own.sidecard("logs").out.find("other is ready") != std::string::npos; }));

  own.configure("name = 'other'\ndescripton = ''\n" + table);

  EXPECT_TRUE(failed_with(own.sidecard("reload"), "descripton"));
}

TEST_F(Reload, AChangeThatCannotStartIsRolledBack) {
  const std::string broken = model({"--print", "bad weights", "--exit", "42"}) + "env.VERSION = '2'\n";

  EXPECT_TRUE(failed_with(reload_with(other + broken), "bad weights"));

  ASSERT_TRUE(server.reaches("model", "ready"));
  EXPECT_EQ(ask("/env?VERSION"), "not set");
  ASSERT_TRUE(succeeded(server.sidecard("restart", "model")));
  EXPECT_TRUE(failed_with(server.sidecard("reload"), "bad weights"));
}

TEST_F(Reload, AChangeThatCannotBeLiveIsRefusedWhole) {
  EXPECT_TRUE(failed_with(reload_with(fake_sidecar_table("model", free_port())), "URL"));
  EXPECT_TRUE(failed_with(reload_with("user = 'nobody'\n" + model()), "user"));

  EXPECT_EQ(server.sidecar("other").state, "ready");
  EXPECT_EQ(model_pid(), first_pid);
}

TEST_F(Reload, ARelayedPortCannotPassToAnotherSidecar) {
  server.configure(fake_sidecar_table("lazy", port) + "start = 'on-demand'\n");
  ASSERT_TRUE(succeeded(server.systemctl("restart")));
  server.configure(model());

  EXPECT_TRUE(failed_with(server.sidecard("reload"), "cannot take over the port of lazy"));
  EXPECT_EQ(server.sidecar("lazy").state, "idle");
}

TEST_F(Reload, LeavesAStoppedSidecarStopped) {
  ASSERT_TRUE(succeeded(server.sidecard("stop", "other")));
  ASSERT_TRUE(succeeded(server.sidecard("reload")));
  EXPECT_EQ(server.sidecar("other").state, "stopped");
}

TEST_F(Reload, SighupReloadsWhenThereIsNoTerminal) {
  server.configure(other + model() + "env.VERSION = '2'\n");

  kill(server.supervisor_pid(), SIGHUP);

  EXPECT_TRUE(eventually([&] { return ask("/env?VERSION") == "2"; }));
  EXPECT_TRUE(eventually([&] { return server.property("ActiveState") == "active"; }));
}

}  // namespace
}  // namespace sidecard::test
