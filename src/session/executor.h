#pragma once

#include <memory>

#include "base/loop.h"
#include "session/execution.h"
#include "session/kernel.h"
#include "session/link.h"
#include "session/transcript.h"

namespace sidecard::session {

// Runs code under a server's policy. It starts a kernel when there is none, waits for a turn, and ends an
// execution that takes too long: with an interrupt, and by killing the kernel if that is ignored.
class Executor {
 public:
  Executor(std::shared_ptr<Link> link, ServerInfo server_info);

  // One at a time. `done` comes from the loop.
  void execute(Request request, std::function<void(Execution)> done);
  // Ends the current execution early. Its `done` still comes.
  void cancel();
  [[nodiscard]] Execution so_far() const { return transcript_.so_far(); }

  // Lets an idle kernel exit by itself, so that it flushes its files. Runs the event loop for a short while.
  void close();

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
  void on_finished(std::optional<std::string> error);
  void stop(std::string reason);
  void finish(std::optional<std::string> error, bool is_printed = false);

  std::shared_ptr<Link> link_;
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
