#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "session/execution.h"

namespace sidecard::session {

// A request that a kernel has, or will get. Destroying it stops the callbacks, and not the code.
class Submission {
 public:
  virtual ~Submission() = default;

  // Ends it early. Its result still comes.
  virtual void cancel() = 0;
  // Calls back with the output so far, unless the result comes first. It may do so at once.
  virtual void peek(std::function<void(const Execution&)> done) = 0;
};

struct SessionInfo {
  std::string id;
  std::optional<std::string> name;
  std::string owner;
  std::string status;  // "idle", "busy" or "closing"
  double age_s = 0;
  double idle_s = 0;
};

// The sessions of one owner, as a command or the gateway reaches them. Another's read as missing.
class OwnSessions {
 public:
  // How a caller comes to a session.
  enum class Entry {
    first,    // Opens it if need be.
    again,    // The same, and the result says so if the variables are gone.
    resumed,  // As `again`, but only if it is open or has left its folder.
  };
  enum class Folder { remove, keep_if_used };

  virtual ~OwnSessions() = default;

  // These ask each time, since the server may have been reloaded or restarted.
  virtual Result<ServerInfo> describe() = 0;
  virtual Result<std::vector<Tool>> list_tools() = 0;
  virtual Result<std::vector<SessionInfo>> list() = 0;

  // These need a describe() before them. The first gives the session of a command, and nothing for the
  // gateway.
  virtual Result<std::optional<std::string>> default_id() = 0;
  [[nodiscard]] virtual std::string new_id() const = 0;

  // A session runs its requests in order. `done` comes from the loop, and may destroy the submission.
  virtual Result<std::unique_ptr<Submission>> submit(const std::string& id, Entry entry, Request request,
                                                     std::function<void(Execution)> done) = 0;
  virtual Result<> end(const std::string& id, Folder folder) = 0;
};

// The error's code when a session cannot be opened because of max_sessions.
inline constexpr int server_is_full = EUSERS;

}  // namespace sidecard::session
