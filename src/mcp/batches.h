#pragma once

#include <list>
#include <memory>
#include <string>
#include <vector>

#include "mcp/jobs.h"

namespace sidecard::mcp {

// The same code for each of several inputs, each in a session of its own that ends with its job.
class Batch {
 public:
  static constexpr size_t most_inputs = 256;

  // `options` has those of the request for each job.
  Batch(session::OwnSessions& sessions, session::Request request, std::vector<std::string> options);
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  ~Batch();

  void cancel();

  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] const std::vector<std::shared_ptr<Job>>& jobs() const { return jobs_; }
  [[nodiscard]] bool is_running() const;
  [[nodiscard]] Instant last_change() const { return last_change_; }
  [[nodiscard]] size_t bytes() const;

 private:
  void advance();
  void ended(Job& job);

  session::OwnSessions& sessions_;
  std::string id_;
  session::Request request_;
  std::vector<std::string> options_;
  std::vector<std::shared_ptr<Job>> jobs_;
  size_t next_ = 0;
  size_t running_ = 0;
  Instant last_change_ = monotonic_now();
  Timer advance_{[this] { advance(); }};
};

// An owner's batches.
class Batches {
 public:
  explicit Batches(session::OwnSessions& sessions) : sessions_(sessions) {}

  Result<Batch*> start(session::Request request, std::vector<std::string> options);
  // The newest first.
  [[nodiscard]] const std::list<Batch>& all() const { return batches_; }
  Result<Batch*> find(const std::string& id);

 private:
  void forget_old();

  session::OwnSessions& sessions_;
  std::list<Batch> batches_;
  Timer sweep_{[this] { forget_old(); }};
};

}  // namespace sidecard::mcp
