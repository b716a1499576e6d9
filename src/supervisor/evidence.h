#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/launch.h"
#include "host/sockets.h"

namespace sidecard::supervisor {

// What is gathered during a run, in case it has to be explained.
struct Evidence {
  std::string last_probe;
  std::optional<host::TcpSocket> port_holder;
  std::optional<std::vector<std::string>> listens_on;
  std::optional<uint64_t> peak_memory;
  std::optional<host::Outcome> outcome;
  bool stopped_by_us = false;
};

}  // namespace sidecard::supervisor
