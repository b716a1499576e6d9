#include "mcp/jobs.h"

#include <algorithm>

#include "base/text.h"
#include "mcp/results.h"

namespace sidecard::mcp {
namespace {

constexpr size_t most_running_jobs = 1024;
constexpr size_t most_running_bytes = size_t{64} << 20;
constexpr size_t most_finished_jobs = 200;

size_t bytes_of(const session::Execution& result) {
  constexpr size_t for_the_rest = 16384;
  size_t bytes =
      for_the_rest + result.description.size() + result.out.size() + result.err.size() + result.value.size();
  for (const session::Image& image : result.images) bytes += image.path.size() + image.base64.size();
  return bytes;
}

}  // namespace

Job::Job(std::string session_id) : id_("job-" + random_name(12)), session_id_(std::move(session_id)) {}

Result<> Job::start(session::OwnSessions& sessions, session::OwnSessions::Entry entry,
                    session::Request request, std::function<void()> ended) {
  began_ = monotonic_now();
  bytes_ = request.code.size() + request.description.size() + request.options.size();
  submission_ = TRY(sessions.submit(session_id_, entry, std::move(request),
                                    [this, ended = std::move(ended)](session::Execution execution) {
                                      finish(std::move(execution));
                                      ended();
                                    }));
  return {};
}

void Job::finish(session::Execution execution) {
  condense(execution);
  result_ = std::move(execution);
  ended_ = monotonic_now();
  bytes_ = bytes_of(*result_);
  submission_.reset();
  for (const auto& callback : std::exchange(peeking_, {})) callback(*result_);
  for (const auto& callback : std::exchange(waiting_, {})) callback();
}

void Job::cancel() {
  is_cancelled_ = true;
  if (submission_) return submission_->cancel();
  if (!result_) fail(session::cancelled_before_start);
}

void Job::when_ended(std::function<void()> callback) {
  result_ ? callback() : waiting_.push_back(std::move(callback));
}

void Job::peek(std::function<void(const session::Execution&)> done) {
  if (!submission_) return result_ ? done(*result_) : done({});
  peeking_.push_back(std::move(done));
  if (peeking_.size() > 1) return;
  submission_->peek([this](const session::Execution& so_far) {
    for (const auto& callback : std::exchange(peeking_, {})) callback(so_far);
  });
}

void Job::forget_images() {
  if (!result_) return;
  for (session::Image& image : result_->images) std::string().swap(image.base64);
  bytes_ = bytes_of(*result_);
}

const char* Job::status() const {
  if (!result_) return "running";
  return result_->error ? "failed" : "completed";
}

Result<std::shared_ptr<Job>> Jobs::start(const std::string& session_id, session::OwnSessions::Entry entry,
                                         session::Request request) {
  size_t running = 0;
  size_t bytes = 0;
  for (const auto& job : jobs_) {
    running += job->result() ? 0 : 1;
    bytes += job->result() ? 0 : job->bytes();
  }
  if (running >= most_running_jobs || bytes >= most_running_bytes)
    return fail("{} of yours, with {} of code, are running or waiting already", counted(running, "job"),
                format_bytes(bytes));
  auto job = std::make_shared<Job>(session_id);
  TRY(job->start(sessions_, entry, std::move(request), [this] { sweep_.fire_in(0ms); }));
  // A session's last result stays, for a caller that lost its connection just then.
  std::erase_if(jobs_,
                [&](const auto& each) { return each->was_answered && each->session_id() == session_id; });
  jobs_.push_back(job);
  return job;
}

std::shared_ptr<Job> Jobs::current_in(const std::string& session_id) const {
  std::shared_ptr<Job> last;
  for (const auto& job : jobs_) {
    if (job->session_id() != session_id) continue;
    if (!job->result()) return job;
    last = job;
  }
  return last;
}

// Results that have been returned already go first.
void Jobs::forget_old() {
  std::vector<const Job*> finished;
  for (const auto& job : jobs_) {
    if (job->result()) finished.push_back(job.get());
  }
  std::ranges::sort(finished, std::greater(),
                    [](const Job* job) { return std::pair(!job->was_answered, job->ended()); });
  size_t kept = 0;
  size_t bytes = 0;
  for (const Job* job : finished) {
    if (kept < most_finished_jobs && bytes < most_stored_bytes &&
        monotonic_now() - job->ended() < results_are_kept_for) {
      ++kept;
      bytes += job->bytes();
    } else {
      std::erase_if(jobs_, [job](const auto& each) { return each.get() == job; });
    }
  }
  if (!jobs_.empty()) sweep_.fire_in(1min);
}

}  // namespace sidecard::mcp
