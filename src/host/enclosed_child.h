#pragma once

#include <memory>
#include <string>

#include "host/backend.h"
#include "host/child.h"
#include "host/child_log.h"
#include "host/forked_process.h"

namespace sidecard::host {

// Joins a gated process, its group and its log into one Child.
class EnclosedChild final : public Child {
 public:
  // Without `fork`, it forks a process itself.
  EnclosedChild(Backend& backend, const std::string& server, const Launch& launch, Events events,
                std::optional<Fork> fork);

  void stop() override;
  void kill() override;
  void signal(int number) override;

  [[nodiscard]] pid_t pid() const override { return process_ ? process_->pid() : 0; }
  [[nodiscard]] const std::string& unit() const override { return unit_; }
  [[nodiscard]] const Meter& meter() const override;
  void last_lines(std::function<void(std::vector<std::string>)> done) override;

 private:
  Result<> spawn(Backend& backend, const std::string& server, const Launch& launch, std::optional<Fork> fork);
  void entered(const Result<>& result);
  void exited(const Outcome& outcome);
  void emptied(const Group::End& end);
  void end();

  Events events_;
  std::string unit_;
  Duration stop_grace_;
  bool stop_main_first_;
  bool survives_oom_;
  bool released_ = false;
  bool stopping_ = false;
  bool emptied_ = false;
  Outcome outcome_;
  std::unique_ptr<ChildLog> log_;
  std::unique_ptr<Process> process_;
  std::unique_ptr<Group> group_;
  Timer grace_;
  Timer ending_{[this] { end(); }};  // So that the owner may destroy us, no event of ours is under way then.
};

}  // namespace sidecard::host
