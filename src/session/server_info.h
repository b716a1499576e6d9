#pragma once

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

enum class ExecutionMode { sync, async_only, adaptive };

// What a server says about its sessions.
struct ServerInfo {
  std::string name;
  std::string description;
  std::string server_description;
  std::vector<std::string> tools;
  std::string tools_directory;
  std::string session_prefix;  // With a name after it, this is the id of that session of the caller.
  ExecutionMode execution_mode = ExecutionMode::sync;
  Duration promotion_threshold{};
  Policy policy;
};

}  // namespace sidecard::session
