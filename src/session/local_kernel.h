#pragma once

#include <deque>
#include <memory>

#include "session/executor.h"
#include "session/own_sessions.h"

namespace sidecard::session {

// The kernel of a session without a name, which the command reads itself. It must outlive its submissions.
class LocalKernel {
 public:
  LocalKernel(std::shared_ptr<Link> link, ServerInfo server_info)
      : executor_(std::move(link), std::move(server_info)) {}

  std::unique_ptr<Submission> submit(Request request, std::function<void(Execution)> done);
  void close() { executor_.close(); }

 private:
  struct Entry {
    Request request;
    std::function<void(Execution)> done;  // Empty once its submission is gone.
  };
  class Place;

  void run_first();

  Executor executor_;
  std::deque<std::shared_ptr<Entry>> entries_;  // The first is running.
};

}  // namespace sidecard::session
