#include <csignal>

#include "base/log.h"
#include "cli/command.h"
#include "host/forwarder.h"
#include "session/link.h"

namespace sidecard::cli {
namespace {

struct ExecOptions {
  std::string server;
  std::vector<std::string> command;
};

// Passes on the signals that the caller did not ask us to ignore, as nohup does.
std::vector<SignalWatch> forward_signals(session::Link& link) {
  std::vector<SignalWatch> watches;
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}) {
    struct sigaction action{};
    if (sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_IGN) continue;
    watches.emplace_back(number, [&link, number](const signalfd_siginfo& info) {
      // A terminal signals a whole job, and kill(1) one process.
      using Target = session::Link::Target;
      link.signal(number, info.ssi_code == SI_KERNEL ? Target::process_group : Target::main_process);
    });
  }
  return watches;
}

void unblock_signals() {
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

Result<int> exec_session(const ExecOptions& options) {
  if (options.command.empty()) return fail("no command; use: sidecard exec SERVER -- COMMAND...");
  const std::string name = TRY(server_name(options.server));
  const auto link = TRY(session::Link::connect(name));
  const auto forwarder = TRY(host::Forwarder::open(host::Forwarder::Screen::exclusive));

  std::vector<SignalWatch> signals;
  Result<session::Ending> ending;
  TRY(link->run(session::Link::Kind::command, options.command, forwarder->child_ends(),
                {.started = [&] { signals = forward_signals(*link); },
                 .ended =
                     [&](const Result<session::Ending>& result) {
                       ending = result;
                       quit_loop();
                     }}));
  forwarder->release_child_ends();
  run_loop();
  unblock_signals();  // Nobody is left to pass them to, and a slow reader may keep us waiting.
  forwarder->finish();

  if (!ending) return Failed(ending.error());
  if (ending->notice) log::error("the session " + *ending->notice);
  // A shell leaves its loop or script at Ctrl-C only if the command died of the signal.
  if (ending->signal == SIGINT) raise(SIGINT);
  return ending->status == 0 && forwarder->lost_output() ? EXIT_FAILURE : ending->status;
}

const Registration exec_command(60, [] {
  const auto options = std::make_shared<ExecOptions>();
  return Command{.name = "exec",
                 .summary = "Run a command as a session",
                 .arguments = {server_argument(options->server)},
                 .trailing = &options->command,
                 .run = [options] { return exec_session(*options); }};
});

}  // namespace
}  // namespace sidecard::cli
