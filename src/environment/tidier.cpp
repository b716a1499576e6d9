#include "environment/tidier.h"

#include "base/disk.h"
#include "base/log.h"
#include "host/fork.h"

namespace sidecard::environment {

Result<> remove_unused(const std::string& build_dir) {
  const Generations generations(build_dir);
  if (generations.unused().empty()) return {};
  const Result<Fd> lock = try_lock(generations.lock_path());
  return lock && *lock ? generations.remove_unused() : Result<>();
}

void Tidier::tidy_soon(const config::Site& site) {
  chores_[site.build_dir] = site.user;
  // A child that was forked just now shares the leases until it executes.
  timer_.fire_in(1s);
}

Lease Tidier::watch(Lease lease, const config::Site& site) {
  if (!lease) return lease;
  const Fd* const held = lease.get();
  return {held, [lease = std::move(lease),
                 released = lifetime_.guard([this, site] { tidy_soon(site); })](const Fd*) mutable {
            lease.reset();
            released();
          }};
}

void Tidier::start_next() {
  while (!working_ && !chores_.empty()) {
    const auto chore = chores_.extract(chores_.begin());
    if (Generations(chore.key()).unused().empty()) continue;
    working_ = true;
    host::run_as(
        chore.mapped(), [&chore] { return remove_unused(chore.key()); },
        lifetime_.guard([this](const Result<>& removed) {
          if (!removed) log::warning(removed.error().message);
          working_ = false;
          start_next();
        }));
  }
}

}  // namespace sidecard::environment
