#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>

#include "base/fd.h"
#include "base/loop.h"
#include "host/child_log.h"
#include "host/launch.h"

namespace sidecard::host {

// A forked child that waits at a gate, so that it can be put in its scope before it executes.
class GatedProcess {
 public:
  struct Events {
    std::function<void()> executing;
    // Of the outcome, it knows the spawn error, the exit code and the signal.
    std::function<void(const Outcome&)> exited;
  };

  // With `follows_us`, it gets TERM when this process dies.
  static Result<std::unique_ptr<GatedProcess>> fork(const Launch& launch, const ChildLog& log,
                                                    bool follows_us, Events events);

  GatedProcess(pid_t pid, Fd pidfd, Fd gate, Events events);
  GatedProcess(const GatedProcess&) = delete;
  GatedProcess& operator=(const GatedProcess&) = delete;
  ~GatedProcess();

  void release();
  // The pid stays ours for as long as this object lives, so this cannot hit a stranger.
  void signal(int number) const;
  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] bool has_exited() const { return !exit_watch_; }

 private:
  void read_gate();
  void collect_status();

  pid_t pid_;
  Fd pidfd_;
  Fd gate_;
  Events events_;
  IoWatch gate_watch_;
  IoWatch exit_watch_;
  Outcome outcome_;
};

}  // namespace sidecard::host
