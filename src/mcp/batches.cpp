#include "mcp/batches.h"

#include <algorithm>

#include "base/text.h"

namespace sidecard::mcp {
namespace {

using session::OwnSessions;

constexpr size_t most_jobs_at_once = 16;
constexpr size_t most_running_batches = 4;
constexpr size_t most_finished_batches = 20;

}  // namespace

Batch::Batch(OwnSessions& sessions, session::Request request, std::vector<std::string> options)
    : sessions_(sessions),
      id_("batch-" + random_name(12)),
      request_(std::move(request)),
      options_(std::move(options)) {
  while (jobs_.size() < options_.size()) jobs_.push_back(std::make_shared<Job>(sessions_.new_id()));
  advance_.fire_in(0ms);
}

// Nobody could fetch their results any more.
Batch::~Batch() {
  for (const auto& job : jobs_) {
    if (job->is_started() && !job->result())
      std::ignore = sessions_.end(job->session_id(), OwnSessions::Folder::keep_if_used);
  }
}

// One job a round, so that other callers are served in between.
void Batch::advance() {
  while (next_ < jobs_.size() && jobs_[next_]->result()) ++next_;
  if (next_ == jobs_.size()) {
    request_ = {};
    return options_.clear();
  }
  if (running_ == most_jobs_at_once) return;
  Job& job = *jobs_[next_];
  session::Request request = request_;
  request.options = options_[next_];
  const Result<> started =
      job.start(sessions_, OwnSessions::Entry::first, std::move(request), [this, &job] { ended(job); });
  if (started) {
    ++running_;
  } else if (started.error().code == session::server_is_full &&
             (running_ > 0 || to_seconds(monotonic_now() - last_change_) < request_.timeout_s.value_or(0))) {
    return advance_.fire_in(50ms);
  } else {
    job.fail(started.error().message);
  }
  ++next_;
  advance_.fire_in(0ms);
}

void Batch::ended(Job& job) {
  --running_;
  last_change_ = monotonic_now();
  job.forget_images();  // They are artifacts too.
  std::ignore = sessions_.end(job.session_id(), OwnSessions::Folder::keep_if_used);
  advance_.fire_in(0ms);
}

void Batch::cancel() {
  for (const auto& job : jobs_) job->cancel();
  last_change_ = monotonic_now();
}

bool Batch::is_running() const {
  return std::ranges::any_of(jobs_, [](const auto& job) { return !job->result(); });
}

size_t Batch::bytes() const {
  size_t sum = 0;
  for (const auto& job : jobs_) sum += job->bytes();
  return sum;
}

Result<Batch*> Batches::start(session::Request request, std::vector<std::string> options) {
  if (std::cmp_greater_equal(std::ranges::count_if(batches_, &Batch::is_running), most_running_batches))
    return fail("{} batches of yours are running already; wait for one, or cancel it", most_running_batches);
  Batch& batch = batches_.emplace_front(sessions_, std::move(request), std::move(options));
  forget_old();
  return &batch;
}

Result<Batch*> Batches::find(const std::string& id) {
  const auto found = std::ranges::find(batches_, id, &Batch::id);
  if (found == batches_.end())
    return fail("there is no such batch; a finished one is kept for an hour at most");
  return &*found;
}

void Batches::forget_old() {
  size_t kept = 0;
  size_t bytes = 0;
  std::erase_if(batches_, [&](const Batch& batch) {
    if (batch.is_running()) return false;
    if (kept == most_finished_batches || bytes >= most_stored_bytes) return true;
    ++kept;
    bytes += batch.bytes();
    return monotonic_now() - batch.last_change() >= results_are_kept_for;
  });
  if (!batches_.empty()) sweep_.fire_in(1min);
}

}  // namespace sidecard::mcp
