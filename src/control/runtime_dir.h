#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/result.h"

namespace sidecard::control {

// A running server's folder below /run. Holding it is what makes a supervisor the only one for its server.
class RuntimeDir {
 public:
  static Result<std::unique_ptr<RuntimeDir>> claim(const std::string& server);

  RuntimeDir(std::string path, Fd lock) : path_(std::move(path)), lock_(std::move(lock)) {}
  RuntimeDir(const RuntimeDir&) = delete;
  RuntimeDir& operator=(const RuntimeDir&) = delete;
  ~RuntimeDir();

  [[nodiscard]] std::string socket() const { return path_ + "/control"; }
  [[nodiscard]] std::string server_config() const { return path_ + "/server-config.json"; }
  [[nodiscard]] std::string deployment() const { return path_ + "/deployment"; }
  [[nodiscard]] std::string start_backoff() const { return path_ + "/start-backoff"; }
  [[nodiscard]] std::string limit_marker() const { return path_ + "/slice-limited"; }

 private:
  std::string path_;
  Fd lock_;
};

// Where the server's control socket may be: the caller's own servers come first.
std::vector<std::string> socket_paths(const std::string& server);

// The folder of a server that this process's user runs, or may.
struct OwnRuntimeDir {
  explicit OwnRuntimeDir(const std::string& server);

  [[nodiscard]] bool is_running() const;
  [[nodiscard]] std::string deployment() const { return path + "/deployment"; }

  std::string path;
};

// The servers that run. The folder that a killed supervisor has left does not count.
std::vector<std::string> servers_with_runtime_dir();

}  // namespace sidecard::control
