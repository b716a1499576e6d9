#pragma once

#include <functional>
#include <memory>

#include "base/fd.h"
#include "base/lifetime.h"
#include "base/loop.h"
#include "host/launcher.h"
#include "jobs/report.h"

namespace sidecard::jobs {

struct Kind {
  const char* label;    // In its scope's name, and in front of its output.
  const char* subject;  // For its scope's description.
  const char* command;
};

// Our pid is in the scope's name, so that several `warm`s can run beside a live server.
host::Launch job_launch(const Kind& kind, const config::ServerSpec& spec, const host::Site& site);

// A job as the process that started it sees it. Notes and warnings go to the log.
class Job {
 public:
  struct Events {
    std::function<void(const Report&)> progress;  // Optional. One with an activity.
    std::function<void(Result<Findings>)> ended;  // Once. The job may be destroyed from inside it.
  };

  static Result<std::unique_ptr<Job>> start(host::Launcher& launcher, host::Launch launch,
                                            std::string_view order, Events events);
  Job(Fd reports, std::string label, Events events);

  void stop() { child_->stop(); }

 private:
  void read_reports();
  void take(std::string_view line);
  void end(const host::Outcome& outcome);
  void finish(Result<Findings> result);

  Fd reports_;
  IoWatch watch_;
  std::string label_;
  Events events_;
  std::string unread_;
  Report last_;  // The one with the result or the error.
  std::unique_ptr<host::Child> child_;
  Lifetime lifetime_;
};

}  // namespace sidecard::jobs
