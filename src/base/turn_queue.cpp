#include "base/turn_queue.h"

#include <algorithm>

namespace sidecard {

void TurnQueue::release(Id id) {
  if (const auto held = holding_.extract(id)) {
    if (--held_by_[held.mapped()] == 0) held_by_.erase(held.mapped());
  } else {
    std::erase_if(waiting_, [id](const auto& each) { return each.first == id; });
  }
}

std::vector<TurnQueue::Id> TurnQueue::grant() {
  const auto owners_turns = [this](const auto& each) {
    const auto found = held_by_.find(each.second);
    return found == held_by_.end() ? 0 : found->second;
  };
  std::vector<Id> granted;
  while (!waiting_.empty() && (limit_ == 0 || holding_.size() < limit_)) {
    const auto next = std::ranges::min_element(waiting_, {}, owners_turns);
    granted.push_back(next->first);
    ++held_by_[next->second];
    holding_.insert(*next);
    waiting_.erase(next);
  }
  return granted;
}

}  // namespace sidecard
