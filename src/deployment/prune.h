#pragma once

#include <functional>
#include <string>
#include <vector>

#include "deployment/plan.h"

namespace sidecard::deployment {

// Something in a cache folder that sidecard has stored, and that is not in force.
struct Leftover {
  std::string path;
  std::string kind;  // "an unfinished download"
  uint64_t bytes = 0;
  bool is_kept = false;  // It is still needed, and `kind` says what for.
};

struct PruneOrder {
  Deployment configured;           // What the server's file asks for.
  std::vector<Deployment> others;  // What runs, and what other servers' files ask for.
  std::function<bool()> server_runs;
  bool dry_run = false;
  std::function<void(const Leftover&)> found;  // After it has been deleted, if it is to be.
};

// Deletes what sidecard has stored for a server and nothing uses. It blocks, and must run as the server's
// user.
Result<> prune(const PruneOrder& order);

}  // namespace sidecard::deployment
