#pragma once

#include <map>
#include <string>

#include "base/lifetime.h"
#include "base/loop.h"
#include "config/site.h"
#include "environment/generations.h"

namespace sidecard::environment {

// Removes the unused generations, unless a build is under way, which does that itself. It blocks.
Result<> remove_unused(const std::string& build_dir);

// Removes a replaced environment soon after its last process has ended, and not only at the next start.
// The end of this process cuts a removal short, which does no harm.
class Tidier {
 public:
  void tidy_soon(const config::Site& site);
  // Returns a lease to hold in place of the given one. It may outlive this object.
  Lease watch(Lease lease, const config::Site& site);

 private:
  void start_next();

  std::map<std::string, config::Account> chores_;  // By build_dir.
  bool working_ = false;
  Timer timer_{[this] { start_next(); }};
  Lifetime lifetime_;
};

}  // namespace sidecard::environment
