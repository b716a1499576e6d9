#pragma once

#include <csignal>

#include "base/log.h"
#include "cli/command.h"
#include "cli/remote.h"
#include "session/linked_sessions.h"

// What the commands for sessions share.
namespace sidecard::cli {

// Returns the exit status.
inline int refuse_command_line(std::string_view message) {
  log::error(message);
  return 2;
}

inline Argument session_argument(std::optional<std::string>& name) {
  return {"--session", "Your lasting session of this name, opened if need be", &name};
}

// `connect` takes the server's name.
template <typename Connect>
auto connect_to(const std::string& server, const Connect& connect) -> decltype(connect(server)) {
  const std::string name = TRY(server_name(server));
  auto connection = connect(name);
  if (!connection) return Failed(explain_absence(server, name, connection.error()));
  return connection;
}

inline Result<std::unique_ptr<session::LinkedSessions>> reach_sessions(
    const std::string& server, const std::optional<std::string>& session) {
  return connect_to(server, [&session](const std::string& name) {
    return session::LinkedSessions::connect(name, session);
  });
}

inline void tell_kept_folder(const std::optional<std::string>& folder) {
  if (folder) log::info("the session's files are kept in " + *folder);
}

// As nohup and a script's background jobs ask. A SignalWatch would see the signal all the same.
inline bool is_ignored(int signal) {
  struct sigaction action{};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

// For when the loop has ended, and a slow reader may still keep us waiting.
inline void unblock_signals() {
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

// A shell leaves its loop or script at Ctrl-C only if the command died of the signal. Unblock it first.
inline int die_of_interrupt() {
  raise(SIGINT);
  return 128 + SIGINT;
}

}  // namespace sidecard::cli
