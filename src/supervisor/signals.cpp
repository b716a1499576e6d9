#include "supervisor/signals.h"

#include <unistd.h>

#include <csignal>
#include <utility>

namespace sidecard::supervisor {

Signals::Signals(Events events) : events_(std::move(events)) {
  // We go on logging while a shell that we started owns the terminal.
  std::signal(SIGTTOU, SIG_IGN);

  int terminal = STDERR_FILENO;
  while (terminal >= 0 && isatty(terminal) == 0) --terminal;
  if (terminal >= 0) {
    // SIGHUP itself goes only to the session's leader and to the job in the foreground.
    hang_up_ = IoWatch(terminal, 0, [this](uint32_t) {
      hang_up_ = {};
      events_.stop(SIGHUP);
    });
  }
  watches_.emplace_back(
      SIGHUP, [this, terminal](const auto&) { terminal >= 0 ? events_.stop(SIGHUP) : events_.reload(); });
  watches_.emplace_back(SIGTERM, [this](const auto&) { events_.stop(SIGTERM); });
  for (const int number : {SIGINT, SIGQUIT})
    watches_.emplace_back(number, [this](const auto& info) { interrupted(info); });
}

void Signals::interrupted(const signalfd_siginfo& info) {
  const bool from_keyboard = info.ssi_code == SI_KERNEL;
  if (from_keyboard && events_.command_has_terminal()) return;
  if (from_keyboard && std::exchange(was_interrupted_, true)) return events_.kill();
  events_.stop(static_cast<int>(info.ssi_signo));
}

}  // namespace sidecard::supervisor
