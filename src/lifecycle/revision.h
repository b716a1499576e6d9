#pragma once

#include <map>
#include <memory>
#include <string>

#include "config/specs.h"

namespace sidecard::lifecycle {

// One loaded configuration, with its ports chosen, and what was provisioned for it. A process keeps the
// revision that it started from.
struct Revision {
  config::ServerSpec spec;
  std::string environment;                          // The Python environment's folder, or empty.
  std::shared_ptr<void> lease;                      // Keeps that folder from being removed.
  std::map<std::string, std::string> asset_stamps;  // By destination; one changes with the content.
};

}  // namespace sidecard::lifecycle
