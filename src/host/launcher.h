#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/result.h"
#include "host/child.h"
#include "host/forked_process.h"
#include "host/launch.h"

namespace sidecard::host {

class Backend;

// Starts the children of one server, in systemd scopes where systemd runs and in process groups elsewhere.
class Launcher {
 public:
  struct Options {
    std::string server;
    std::string owner;  // WHAT in the name of the scope that this process moves into in the foreground.
    bool no_systemd = false;
  };

  // Runs the event loop until children can be spawned, so call it before anything else is on the loop.
  static Result<std::unique_ptr<Launcher>> open(const Options& options);

  Launcher(std::string server, std::unique_ptr<Backend> backend);
  ~Launcher();

  // Failures arrive through `events.ended`. No event is delivered from inside this call.
  std::unique_ptr<Child> spawn(const Launch& launch, Child::Events events);
  // The same for a process that a template has forked. The launch must give it all its descriptors.
  std::unique_ptr<Child> adopt(Fork fork, const Launch& launch, Child::Events events);

  [[nodiscard]] Backend& backend() const { return *backend_; }

 private:
  std::unique_ptr<Child> enclose(const Launch& launch, Child::Events events, std::optional<Fork> fork);

  std::string server_;
  std::unique_ptr<Backend> backend_;
  uint64_t spawned_ = 0;
};

// systemd started this very process, as a service.
bool under_unit();

}  // namespace sidecard::host
