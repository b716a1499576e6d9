#include "base/threads.h"

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

namespace sidecard {

bool sleep_unless_stopped(Duration duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  if (duration > 0s) std::condition_variable_any().wait_for(lock, stop, duration, [] { return false; });
  return !stop.stop_requested();
}

Result<> for_each_index(size_t count, size_t threads, const std::function<Result<>(size_t)>& step) {
  std::atomic<size_t> next = 0;
  std::atomic<bool> failed = false;
  Result<> outcome;
  const auto work = [&] {
    for (size_t index = next++; index < count && !failed; index = next++) {
      const Result<> done = step(index);
      if (!done && !failed.exchange(true)) outcome = done;
    }
  };
  std::vector<std::jthread> others;
  while (others.size() + 1 < std::min(threads, count)) others.emplace_back(work);
  work();
  others.clear();
  return outcome;
}

}  // namespace sidecard
