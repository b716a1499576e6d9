#include "support/wait.h"

#include <algorithm>
#include <thread>

namespace sidecard::test {

bool eventually(const std::function<bool()>& condition, Duration limit) {
  const Instant start = monotonic_now();
  while (!condition()) {
    const Duration waited = monotonic_now() - start;
    if (waited > limit) return false;
    std::this_thread::sleep_for(std::clamp<Duration>(waited / 5, 2ms, 200ms));
  }
  return true;
}

bool throughout(Duration period, const std::function<bool()>& condition) {
  return !eventually([&] { return !condition(); }, period);
}

}  // namespace sidecard::test
