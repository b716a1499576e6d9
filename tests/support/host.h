#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>

// The test host's files, users and units.
namespace sidecard::test {

// Creates the folders above it too.
void write_file(const std::string& path, std::string_view content, mode_t mode = 0644);

// Empty if there is no such file.
std::string file_text(const std::string& path);

bool exists(const std::string& path);

// An ordinary account, created on first use and kept for the life of the host.
class User {
 public:
  enum class Manager { lingering, none };

  explicit User(std::string name = "alice", Manager manager = Manager::lingering);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] uid_t uid() const { return uid_; }
  [[nodiscard]] std::string home() const { return "/home/" + name_; }

  // The command line that runs `command` as this user, in its home, with its groups and a login's variables.
  [[nodiscard]] std::string runs(const std::string& command) const;

 private:
  std::string name_;
  Manager manager_;
  uid_t uid_ = 0;
};

// One value of `systemctl show`.
std::string unit_property(const std::string& unit, const std::string& property);

// `options` are journalctl's.
std::string journal_since(uint64_t wall_clock_usec, const std::string& options);

// The processes of sidecard's units and of fake sidecars, and its live scopes and services, one a line.
std::string leftovers();

}  // namespace sidecard::test
