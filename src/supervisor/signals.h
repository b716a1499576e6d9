#pragma once

#include <functional>
#include <vector>

#include "base/loop.h"

namespace sidecard::supervisor {

// Turns signals and a terminal's hang-up into what the person meant by them.
class Signals {
 public:
  struct Events {
    std::function<void(int signal)> stop;
    std::function<void()> kill;  // A second Ctrl-C.
    std::function<void()> reload;
    std::function<bool()> command_has_terminal;  // Then Ctrl-C is meant for it.
  };

  explicit Signals(Events events);

 private:
  void interrupted(const signalfd_siginfo& info);

  Events events_;
  bool was_interrupted_ = false;
  std::vector<SignalWatch> watches_;
  IoWatch hang_up_;
};

}  // namespace sidecard::supervisor
