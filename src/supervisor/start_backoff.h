#pragma once

#include <string>

#include "base/quantity.h"
#include "base/result.h"

namespace sidecard::supervisor {

// After a start that a retry may cure, the unit restarts at a fixed pace. This note in the runtime folder
// makes the next supervisor wait: longer each time, and as long as a server has asked. A changed file voids
// it.
class StartBackoff {
 public:
  StartBackoff(std::string path, const std::string& config_text);

  [[nodiscard]] Duration remaining() const;
  [[nodiscard]] const std::string& cause() const { return cause_; }

  void record(const Error& error) const;
  void clear();

 private:
  std::string path_;
  size_t config_hash_;
  unsigned failures_ = 0;
  Instant not_before_{};
  std::string cause_;
};

}  // namespace sidecard::supervisor
