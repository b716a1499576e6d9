#pragma once

#include <unistd.h>

#include <optional>
#include <string>
#include <vector>

namespace sidecard::config {

struct Account {
  std::string name;
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
  std::string home;

  [[nodiscard]] bool is_ours() const { return uid == geteuid(); }  // The account that this process runs as.
  bool operator==(const Account&) const = default;
};

// Who runs a server and where its files are: the part of a configuration that depends on the caller.
struct Site {
  Account user;          // Sidecars, builds and downloads.
  Account session_user;  // Sessions and the hosted server.
  std::optional<gid_t> access_group;
  std::string working_directory;  // The default for sidecars and builds.
  std::string cache_dir;          // MCP_ASSET_CACHE_DIR
  std::string build_dir;          // Empty when the server has no Python environment.
  bool owns_homes = false;        // Both homes are sidecard's own, below /var/lib.

  bool operator==(const Site&) const = default;
};

}  // namespace sidecard::config
