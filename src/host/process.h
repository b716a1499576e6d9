#pragma once

#include <sys/types.h>

#include <functional>

#include "host/launch.h"

namespace sidecard::host {

// The main process of a child. It waits at a gate, so that it can be put in its scope before it does
// anything. Destroying the object kills it.
class Process {
 public:
  struct Events {
    std::function<void()> executing;
    // Of the outcome, it knows the spawn error, the exit code and the signal.
    std::function<void(const Outcome&)> exited;
  };

  virtual ~Process() = default;

  virtual void release() = 0;
  // This cannot hit a stranger, even after the exit.
  virtual void signal(int number) const = 0;
  [[nodiscard]] virtual pid_t pid() const = 0;
  [[nodiscard]] virtual bool has_exited() const = 0;
};

}  // namespace sidecard::host
