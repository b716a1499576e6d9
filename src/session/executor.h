#pragma once

#include <map>
#include <memory>

#include "base/loop.h"
#include "session/door.h"
#include "session/kernel.h"
#include "session/link.h"
#include "session/transcript.h"

namespace sidecard::session {

// Runs code under a server's policy. It starts a kernel when there is none, waits for a turn, and ends an
// execution that takes too long: with an interrupt, and by killing the kernel if that is ignored.
class Executor final : public Door {
 public:
  Executor(std::unique_ptr<Link> link, ServerInfo server_info);

  [[nodiscard]] const ServerInfo& server_info() const override { return server_info_; }
  void execute(Request request, std::function<void(Execution)> done) override;
  void cancel() override;
  void list_tools(std::function<void(const Result<std::vector<Tool>>&)> done) override;

  // Lets an idle kernel exit by itself, so that it flushes its files.
  std::optional<std::string> close() override;

 private:
  enum class Stage { needs_kernel, queued, sent, running };

  struct Job {
    Request request;
    std::function<void(Execution)> done;
    Stage stage = Stage::needs_kernel;
    bool may_retry = false;  // The kernel is older than the job, and may have died before it.
    Instant began;
    std::optional<std::string> stop_reason;  // "timed out after 2 s"
    bool killed = false;
    std::map<std::string, uint64_t> tool_calls;  // How many, by the tool's name.
  };

  void need_kernel();
  Result<> start_kernel();
  Kernel::Events kernel_events();
  void on_ready();
  void on_ended(const Result<Ending>& ending);
  void on_start_failed(const std::string& error);

  void ask_for_turn();
  void on_turn();
  void on_started();
  void on_tool_call(ToolCall call);
  void on_finished(std::optional<std::string> error);
  void stop(std::string reason);
  void finish(std::optional<std::string> error, bool is_printed = false);

  std::unique_ptr<Link> link_;
  ServerInfo server_info_;
  Transcript transcript_;

  std::unique_ptr<Kernel> kernel_;
  bool spawned_ = false;  // The supervisor has said so. The kernel's own word may come first.
  bool ready_ = false;
  std::optional<std::string> start_error_;
  std::optional<std::string> lost_kernel_;  // How the last one ended, until a result has told of it.
  Timer start_timer_;
  bool closing_ = false;

  std::optional<Job> job_;
  Timer timeout_timer_;
  Timer kill_timer_;
};

}  // namespace sidecard::session
