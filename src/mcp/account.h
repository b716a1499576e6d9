#pragma once

#include <memory>

#include "mcp/batches.h"
#include "mcp/jobs.h"

namespace sidecard::mcp {

// All that one owner has.
struct Account {
  explicit Account(std::shared_ptr<session::OwnSessions> own) : sessions(std::move(own)) {}

  [[nodiscard]] bool is_empty() const { return jobs.all().empty() && batches.all().empty(); }

  std::shared_ptr<session::OwnSessions> sessions;
  Jobs jobs{*sessions};
  Batches batches{*sessions};
};

}  // namespace sidecard::mcp
