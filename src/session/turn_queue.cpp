#include "session/turn_queue.h"

namespace sidecard::session {

void TurnQueue::release(Id session) {
  if (holding_.erase(session) == 0) std::erase(waiting_, session);
}

std::vector<TurnQueue::Id> TurnQueue::grant() {
  std::vector<Id> granted;
  while (!waiting_.empty() && (limit_ == 0 || holding_.size() < limit_)) {
    granted.push_back(waiting_.front());
    holding_.insert(waiting_.front());
    waiting_.pop_front();
  }
  return granted;
}

}  // namespace sidecard::session
