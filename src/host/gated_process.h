#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>

#include "base/fd.h"
#include "base/loop.h"
#include "host/child_log.h"
#include "host/process.h"

namespace sidecard::host {

// A child of ours that executes a program once it is released.
class GatedProcess final : public Process {
 public:
  // With `follows_us`, it gets TERM when this process dies.
  static Result<std::unique_ptr<GatedProcess>> fork(const Launch& launch, const ChildLog& log,
                                                    bool follows_us, Events events);

  GatedProcess(pid_t pid, Fd pidfd, Fd gate, Events events);
  GatedProcess(const GatedProcess&) = delete;
  GatedProcess& operator=(const GatedProcess&) = delete;
  ~GatedProcess() override;

  void release() override;
  void signal(int number) const override;
  [[nodiscard]] pid_t pid() const override { return pid_; }
  [[nodiscard]] bool has_exited() const override { return !exit_watch_; }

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
