#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/quantity.h"

namespace sidecard::session {

struct Policy {
  Duration default_timeout{};
  Duration max_timeout{};
  Duration interrupt_grace{};
  uint64_t output_truncation_threshold = 0;
};

// What a server says about its sessions.
struct ServerInfo {
  std::string name;
  std::string description;
  std::string server_description;
  std::vector<std::string> tools;
  std::string tools_directory;
  uid_t session_uid = 0;
  Policy policy;
};

}  // namespace sidecard::session
