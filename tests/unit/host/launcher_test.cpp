#include "host/launcher.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>

#include "base/fd.h"
#include "base/loop.h"
#include "host/child_variables.h"
#include "host/fork.h"

namespace sidecard::host {
namespace {

class PlainChild : public testing::Test {
 protected:
  // `on_signal` runs when the script writes to descriptor 3.
  Outcome run(std::vector<std::string> argv, const std::function<void(Child&)>& on_signal = nullptr,
              Child::Events events = {}) {
    const Account account{.name = "tester", .uid = geteuid()};
    const Pipe pipe = make_pipe().value();
    Outcome result;
    std::unique_ptr<Child> child;
    IoWatch watch;
    watch = IoWatch(pipe.read.get(), EPOLLIN, [&](uint32_t) {
      watch = {};
      on_signal(*child);
    });
    events.ended = [&](const Outcome& outcome) {
      result = outcome;
      child->last_lines([this](std::vector<std::string> last) {
        lines = std::move(last);
        quit_loop();
      });
      child.reset();
    };
    child = launcher_->spawn({.unit = "test",
                              .label = "test",
                              .argv = std::move(argv),
                              .env = inherited_variables(account),
                              .working_directory = "/",
                              .account = account,
                              .descriptors = {{3, pipe.write.get()}},
                              .stop_grace = 50ms},
                             std::move(events));
    run_loop();
    return result;
  }

  std::vector<std::string> lines;

 private:
  std::unique_ptr<Launcher> launcher_ = Launcher::open({.server = "test", .no_systemd = true}).value();
};

TEST_F(PlainChild, ItsLargestSizeIsKnownAfterItsDeath) {
  EXPECT_GT(run({"dd", "if=/dev/zero", "of=/dev/null", "bs=256M", "count=1"}).peak_resident, 256U << 20);
}

TEST_F(PlainChild, ReportsItsStatusAndLastLinesAsText) {
  const Outcome outcome = run({"sh", "-c", R"(seq 30; printf '\033[2Jlast' >&2; exit 3)"});
  EXPECT_EQ(outcome.describe(), "exited with status 3");
  ASSERT_EQ(lines.size(), 20U);
  EXPECT_EQ(lines.back(), "\\x1b[2Jlast");
}

TEST_F(PlainChild, ReportsWhyItCannotExecute) {
  const Outcome outcome = run({"/no/such/program"});
  EXPECT_THAT(outcome.describe(),
              testing::HasSubstr("/no/such/program as tester: No such file or directory"));
  EXPECT_EQ(outcome.shell_status(), 127);
}

TEST_F(PlainChild, NeverExecutesWhenItIsNotAdmitted) {
  const Outcome outcome = run({"echo", "ran"}, nullptr, {.admit = []() -> Result<> { return fail("no"); }});
  EXPECT_EQ(outcome.describe(), "could not start: no");
  EXPECT_THAT(lines, testing::IsEmpty());
}

TEST_F(PlainChild, HoldsNoDescriptorOfOurs) {
  const Fd leaky(dup(STDERR_FILENO));
  run({"sh", "-c", "ls /proc/$$/fd"});
  EXPECT_THAT(lines, testing::ElementsAre("0", "1", "2", "3"));
}

TEST_F(PlainChild, IsKilledAfterTheGraceTogetherWithAWorkerInANewSession) {
  std::vector<pid_t> processes;
  const Outcome outcome =
      run({"sh", "-c", "trap '' TERM; setsid -f sh -c 'echo >&3; sleep 600; :'; exec sleep 600"},
          [&](Child& child) {
            processes = child.meter().processes();
            child.stop();
          });
  EXPECT_TRUE(outcome.needed_kill);
  EXPECT_EQ(outcome.signal, SIGKILL);
  EXPECT_GE(processes.size(), 2U);
  EXPECT_EQ(Meter([&] { return processes; }).working_set(), 0U);
}

TEST(Aside, DeliversALongAnswerAndNoticesACrash) {
  std::vector<Result<std::string>> answers;
  const auto keep = [&](Result<std::string> answer) {
    answers.push_back(std::move(answer));
    quit_loop();
  };
  run_in_helper([] { return std::string(300000, 'x'); }, keep);
  run_loop();
  run_in_helper([]() -> std::string { _exit(1); }, keep);
  run_loop();
  EXPECT_EQ(answers.at(0).value().size(), 300000U);
  EXPECT_FALSE(answers.at(1));
}

}  // namespace
}  // namespace sidecard::host
