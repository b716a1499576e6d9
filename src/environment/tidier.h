#pragma once

#include <deque>
#include <memory>

#include "base/loop.h"
#include "jobs/job.h"

namespace sidecard::environment {

// Removes a replaced environment soon after its last process has ended, and not only at the next start.
// Destroying it cuts a removal short, which does no harm.
class Tidier {
 public:
  explicit Tidier(host::Launcher& launcher) : launcher_(launcher) {}

  // Returns a lease to hold in place of the given one. It may outlive this object.
  std::shared_ptr<const Fd> watch(std::shared_ptr<const Fd> lease, const config::ServerSpec& spec,
                                  const host::Site& site);

 private:
  struct Chore {
    std::string build_dir;
    host::Launch launch;
  };

  void start_next();

  host::Launcher& launcher_;
  std::deque<Chore> chores_;
  std::unique_ptr<jobs::Job> job_;
  Timer timer_{[this] { start_next(); }};
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

}  // namespace sidecard::environment
