#include "environment/tidier.h"

#include "base/log.h"
#include "environment/generations.h"
#include "environment/order.h"

namespace sidecard::environment {

std::shared_ptr<const Fd> Tidier::watch(std::shared_ptr<const Fd> lease, const config::ServerSpec& spec,
                                        const host::Site& site) {
  if (!lease) return lease;
  const Fd* const held = lease.get();
  return {held, [this, alive = std::weak_ptr(alive_), lease = std::move(lease),
                 chore = Chore{site.build_dir,
                               jobs::job_launch({"tidy", "Removal of old environments", build_command}, spec,
                                                site)}](const Fd*) mutable {
            lease.reset();
            if (alive.expired()) return;
            chores_.push_back(std::move(chore));
            // A child that was forked just now shares the lease until it executes.
            timer_.fire_in(1s);
          }};
}

void Tidier::start_next() {
  for (; !job_ && !chores_.empty(); chores_.pop_front()) {
    const Chore& chore = chores_.front();
    if (Generations(chore.build_dir).unused().empty()) continue;
    const auto ended = [this](const Result<jobs::Findings>& result) {
      if (!result) log::warning(result.error().message);
      job_.reset();
      start_next();
    };
    auto job = jobs::Job::start(launcher_, chore.launch, encode(BuildOrder{{}, chore.build_dir, true}),
                                {.ended = ended});
    if (job) job_ = std::move(*job);
    if (!job) log::warning(job.error().message);
  }
}

}  // namespace sidecard::environment
