#include "supervisor/listener_watch.h"

#include <algorithm>

#include "lifecycle/schedule.h"

namespace sidecard::supervisor {

std::shared_ptr<ListenerWatch::Waiter> ListenerWatch::await(uint16_t port, Instant waiting_since,
                                                            std::function<void()> callback) {
  auto waiter = std::make_shared<Waiter>(waiting_since, std::move(callback));
  waiters_.emplace(port, waiter);
  schedule(waiting_since);
  return waiter;
}

void ListenerWatch::schedule(Instant since) {
  const Instant now = monotonic_now();
  const Instant due = now + lifecycle::listener_pause(now - since);
  if (timer_.armed() && next_poll_ <= due) return;
  timer_.fire_at(next_poll_ = due);
}

void ListenerWatch::poll() {
  const auto ports = query_.ports();
  std::vector<std::weak_ptr<Waiter>> due;
  std::optional<Instant> youngest;
  std::erase_if(waiters_, [&](const auto& entry) {
    const auto waiter = entry.second.lock();
    if (!waiter) return true;
    // After an error, each looks for itself and reports it.
    const bool is_due = !ports || std::ranges::binary_search(*ports, entry.first);
    if (is_due) due.push_back(waiter);
    if (!is_due) youngest = std::max(youngest.value_or(waiter->since), waiter->since);
    return is_due;
  });
  if (youngest) schedule(*youngest);
  for (const auto& entry : due) {
    if (const auto waiter = entry.lock()) waiter->callback();
  }
}

}  // namespace sidecard::supervisor
