#pragma once

#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <optional>

#include "base/lifetime.h"
#include "control/framing.h"
#include "session/executor.h"
#include "session/sender.h"
#include "session/service_messages.h"

namespace sidecard::session {

// The kernel of a named session. It runs its callers' code in order, whether they stay or not.
class LastingKernel {
 public:
  // `idle` is called from the loop when is_idle() has turned true, and may destroy this.
  LastingKernel(std::unique_ptr<Executor> executor, std::function<void()> idle)
      : executor_(std::move(executor)), idle_(std::move(idle)) {}

  // See service_messages.h.
  void serve(Fd socket);
  // The session has ended: refuses what has not begun.
  void close();
  // Nothing runs, and no caller waits.
  [[nodiscard]] bool is_idle() const { return jobs_.empty(); }

 private:
  enum class Stage { reading, queued, running, answered };

  struct Caller {
    Fd socket;
    IoWatch readable;
    Sender sender;
    control::Framing lines{'\n'};
  };

  struct Job {
    Stage stage = Stage::reading;
    std::unique_ptr<Caller> caller;  // Null once it has hung up.
    Request request;
    bool is_query = false;
    std::deque<Execution> results;  // Those in its reply, until the caller has confirmed that.
  };
  using JobPlace = std::list<Job>::iterator;

  void read(JobPlace job);
  void hear(JobPlace job, const std::string& line);
  void hang_up(JobPlace job);
  void run_next();
  void finish(JobPlace job, Execution execution);
  void refuse(JobPlace job, const std::string& reason);
  void keep_for_next_caller(Execution execution);
  void erase(JobPlace job);

  std::unique_ptr<Executor> executor_;
  Timer idle_;
  std::list<Job> jobs_;
  std::deque<Execution> unclaimed_;
  size_t dropped_results_ = 0;
  Lifetime lifetime_;
};

}  // namespace sidecard::session
