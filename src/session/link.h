#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/loop.h"
#include "control/client.h"
#include "session/server_info.h"

namespace sidecard::session {

struct Ending {
  int status = 0;
  int signal = 0;
  std::string description;            // "exited with status 3"
  std::optional<std::string> notice;  // The same, where the status does not tell the cause.
};

// The caller's end of io.sidecard.Sessions, for one session at a time. That ends when this is destroyed.
class Link {
 public:
  struct Events {
    std::function<void()> started;
    std::function<void()> turn;  // Optional. A turn that had to wait is granted.
    // An error: the session was refused, or the supervisor is gone.
    std::function<void(const Result<Ending>&)> ended;
  };

  static Result<std::unique_ptr<Link>> connect(const std::string& server);

  // Connects again if the server has been restarted.
  Result<ServerInfo> describe();

  // Where root calls and sessions run as someone else, turns this process into the user nobody, for good.
  // Call it before reading anything that a session wrote.
  Result<> give_up_root(const ServerInfo& server_info);

  enum class Kind { command, kernel };
  Result<> run(Kind kind, const std::vector<std::string>& command, const std::vector<int>& descriptors,
               Events events);

  // These need a session that has started. One that is already gone is no error: `ended` tells.
  enum class Target { main_process, process_group };
  void signal(int number, Target target);
  // Whether it is granted at once. Updates `policy`.
  bool request_turn(Policy& policy);
  void release_turn();

 private:
  Link(std::string server, control::Client calls, control::Client session)
      : server_(std::move(server)), calls_(std::move(calls)), session_(std::move(session)) {}

  Result<> reconnect_if_lost();
  Result<Json> call(const char* method, const Json& parameters);
  void receive();
  void end(const Result<Ending>& ending);

  std::string server_;
  control::Client calls_;
  control::Client session_;  // A call to Run occupies its connection.
  bool gave_up_root_ = false;
  Events events_;
  IoWatch watch_;
  std::string key_;
  int64_t turn_ = 0;  // Tells a grant for an abandoned request from one for the current.
};

}  // namespace sidecard::session
