#include <csignal>

#include "base/log.h"
#include "cli/session_command.h"
#include "session/link.h"
#include "terminal/forwarder.h"

namespace sidecard::cli {
namespace {

struct ExecOptions {
  std::string server;
  std::optional<std::string> session;
  std::vector<std::string> command;
};

std::vector<SignalWatch> forward_signals(session::Link& link) {
  std::vector<SignalWatch> watches;
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}) {
    if (is_ignored(number)) continue;
    watches.emplace_back(number, [&link, number](const signalfd_siginfo& info) {
      // A terminal signals a whole job, and kill(1) one process.
      using Target = session::Link::Target;
      link.signal(number, info.ssi_code == SI_KERNEL ? Target::process_group : Target::main_process);
    });
  }
  return watches;
}

Result<int> exec_session(const ExecOptions& options) {
  if (options.command.empty())
    return refuse_command_line("no command; use: sidecard exec SERVER -- COMMAND...");
  const auto link = TRY(connect_to(options.server, session::Link::connect));
  TRY(link->open_session(options.session));
  const auto forwarder = TRY(terminal::Forwarder::open(terminal::Forwarder::Screen::exclusive));

  std::vector<SignalWatch> signals;
  Result<session::Ending> ending;
  TRY(link->run(options.command, forwarder->child_ends(),
                {.started = [&] { signals = forward_signals(*link); },
                 .ended =
                     [&](const Result<session::Ending>& result) {
                       ending = result;
                       quit_loop();
                     }}));
  forwarder->release_child_ends();
  run_loop();
  unblock_signals();
  forwarder->finish();

  if (!ending) return Failed(ending.error());
  if (ending->notice) log::error("the session " + *ending->notice);
  if (!options.session) tell_kept_folder(link->leave());
  if (ending->signal == SIGINT) return die_of_interrupt();
  return ending->status == 0 && forwarder->lost_output() ? EXIT_FAILURE : ending->status;
}

const Registration exec_command(60, [] {
  const auto options = std::make_shared<ExecOptions>();
  return Command{.name = "exec",
                 .summary = "Run a command as a session",
                 .arguments = {server_argument(options->server), session_argument(options->session)},
                 .trailing = &options->command,
                 .run = [options] { return exec_session(*options); }};
});

}  // namespace
}  // namespace sidecard::cli
