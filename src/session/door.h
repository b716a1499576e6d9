#pragma once

#include <memory>
#include <optional>
#include <string>

#include "session/execution.h"

namespace sidecard::session {

// A command's way to a kernel.
class Door : public Runner {
 public:
  // Ends the session, unless it has a name. Returns its folder if that is kept. May run the event loop
  // briefly.
  virtual std::optional<std::string> close() = 0;
};

// To the caller's session of that name, or to a new one. Gives up root; see Link::give_up_root().
Result<std::unique_ptr<Door>> open_door(const std::string& server, const std::optional<std::string>& name);

}  // namespace sidecard::session
