#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/json_fwd.h"
#include "support/host.h"
#include "support/process.h"

namespace sidecard::test {

// The fields of `status --json` that most tests want, without the cost of including base/json.h.
struct SidecarStatus {
  std::string state;  // Empty if the server did not answer or has no such sidecar.
  std::string url;
  std::string unit;
  pid_t pid = 0;
  int restarts = 0;
  uint64_t memory_bytes = 0;
  std::string failure_reason;
  std::string failure_message;
};

// A [[sidecars]] table for the fake sidecar, whose flags are listed in fake_sidecar/options.h. Its URL
// variable is the name in capitals, then _URL. Append more keys to the text.
std::string fake_sidecar_table(const std::string& name, uint16_t port,
                               const std::vector<std::string>& flags = {});

// A server's config file and unit: the system's, or a user's. Destroying it stops the unit and removes the
// file and the server's home.
class Server {
 public:
  Server(std::string name, const std::string& toml, std::optional<User> user = std::nullopt);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::string unit() const { return "sidecard@" + name_ + ".service"; }
  [[nodiscard]] std::string config_path() const;
  void configure(const std::string& toml) const;

  // `systemctl VERB sidecard@NAME`
  [[nodiscard]] Outcome systemctl(const std::string& verb) const;
  // These throw if systemctl fails.
  void start() const;
  void stop() const;
  [[nodiscard]] std::string property(const std::string& name) const;
  [[nodiscard]] pid_t supervisor_pid() const { return std::stoi(property("MainPID")); }

  // `sidecard VERB NAME ARGUMENTS`
  [[nodiscard]] Outcome sidecard(const std::string& verb, const std::string& arguments = "") const;

  // An empty object if the server does not answer.
  [[nodiscard]] Json status() const;
  [[nodiscard]] std::string state() const;
  [[nodiscard]] SidecarStatus sidecar(const std::string& name) const;
  [[nodiscard]] bool reaches(const std::string& sidecar_name, const std::string& state) const;

  // The host's whole journal since this object was made. `options` are journalctl's.
  [[nodiscard]] std::string journal(const std::string& options = "-o cat") const;
  [[nodiscard]] bool logs(const std::string& text) const;

  // Leaves the server as it is, for a test that goes on after a reboot.
  void keep() { kept_ = true; }

 private:
  [[nodiscard]] std::string as_owner(const std::string& command) const;
  [[nodiscard]] std::string systemctl_command(const std::string& verb) const;

  std::string name_;
  std::optional<User> user_;
  uint64_t created_usec_ = wall_clock_usec();
  bool kept_ = false;
};

}  // namespace sidecard::test
