#include "provision/tidier.h"

#include "base/log.h"
#include "provision/generations.h"

namespace sidecard::provision {

std::shared_ptr<void> Tidier::watch(std::shared_ptr<void> lease, const config::ServerSpec& spec,
                                    const host::Site& site) {
  if (!lease) return lease;
  void* const held = lease.get();
  return {held, [this, alive = std::weak_ptr(alive_), lease = std::move(lease),
                 chore = Chore{site.build_dir, job_launch(JobKind::tidy, spec, site)}](void*) mutable {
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
    const auto ended = [this](const Result<Stamps>& result) {
      if (!result) log::warning(result.error().message);
      job_.reset();
      start_next();
    };
    auto job =
        Job::start(launcher_, chore.launch, encode(BuildOrder{{}, chore.build_dir, true}), {.ended = ended});
    if (job) job_ = std::move(*job);
    if (!job) log::warning(job.error().message);
  }
}

}  // namespace sidecard::provision
