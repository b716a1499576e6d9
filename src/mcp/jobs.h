#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/loop.h"
#include "session/own_sessions.h"

namespace sidecard::mcp {

// One execution, from its call until its result is forgotten.
class Job {
 public:
  explicit Job(std::string session_id);

  // Unless it fails, `ended` is called from the loop, after those who wait.
  Result<> start(session::OwnSessions& sessions, session::OwnSessions::Entry entry, session::Request request,
                 std::function<void()> ended);
  // For one that has not been started.
  void fail(const std::string& error) { finish({.error = error}); }
  void cancel();
  // Both call back at once if it has ended.
  void when_ended(std::function<void()> callback);
  void peek(std::function<void(const session::Execution&)> done);
  void forget_images();

  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] const std::string& session_id() const { return session_id_; }
  [[nodiscard]] bool is_started() const { return submission_ || result_; }
  [[nodiscard]] bool goes_on() const { return submission_ && !is_cancelled_; }
  [[nodiscard]] const std::optional<session::Execution>& result() const { return result_; }
  [[nodiscard]] const char* status() const;
  [[nodiscard]] Duration elapsed() const { return (result_ ? ended_ : monotonic_now()) - began_; }
  [[nodiscard]] Instant ended() const { return ended_; }
  // What it takes in memory, here or in the session service.
  [[nodiscard]] size_t bytes() const { return bytes_; }

  bool was_answered = false;  // The call that made it has returned its result.

 private:
  void finish(session::Execution execution);

  std::string id_;
  std::string session_id_;
  Instant began_ = monotonic_now();
  Instant ended_;
  size_t bytes_ = 0;
  bool is_cancelled_ = false;
  std::unique_ptr<session::Submission> submission_;
  std::optional<session::Execution> result_;
  std::vector<std::function<void()>> waiting_;
  std::vector<std::function<void(const session::Execution&)>> peeking_;
};

// How long, and in how much memory, an owner's finished jobs are kept. Its batches get as much again.
inline constexpr Duration results_are_kept_for = 1h;
inline constexpr size_t most_stored_bytes = size_t{32} << 20;

// An owner's jobs, apart from those of batches.
class Jobs {
 public:
  explicit Jobs(session::OwnSessions& sessions) : sessions_(sessions) {}

  Result<std::shared_ptr<Job>> start(const std::string& session_id, session::OwnSessions::Entry entry,
                                     session::Request request);
  // The oldest first.
  [[nodiscard]] const std::list<std::shared_ptr<Job>>& all() const { return jobs_; }
  // The one that runs there, or else the last. Null if there is none.
  [[nodiscard]] std::shared_ptr<Job> current_in(const std::string& session_id) const;

 private:
  void forget_old();

  session::OwnSessions& sessions_;
  std::list<std::shared_ptr<Job>> jobs_;
  Timer sweep_{[this] { forget_old(); }};
};

}  // namespace sidecard::mcp
