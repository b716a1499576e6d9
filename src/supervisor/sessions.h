#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/json_fwd.h"
#include "control/server.h"
#include "host/launcher.h"
#include "lifecycle/deployment.h"

namespace sidecard::supervisor {

// Serves the Varlink interface io.sidecard.Sessions: starts each session in its own scope, and queues
// executions.
class Sessions {
 public:
  // `changed` is called from the loop after count() has changed.
  static std::unique_ptr<Sessions> create(control::Server& control, host::Launcher& launcher,
                                          std::function<void()> changed);
  virtual ~Sessions() = default;

  // Admits sessions from now on, which it does not at first. Called again after each reload.
  virtual void admit(lifecycle::DeploymentPtr in_force) = 0;
  // Admits no more, and stops those that run.
  virtual void stop_all() = 0;
  virtual void kill_all() = 0;

  [[nodiscard]] virtual size_t count() const = 0;
  // The "sessions" array of the status. Runs in a forked copy of the supervisor, so it may measure.
  [[nodiscard]] virtual Json describe() const = 0;
};

}  // namespace sidecard::supervisor
