#include "base/turn_queue.h"

#include <gtest/gtest.h>

namespace sidecard {
namespace {

using Ids = std::vector<TurnQueue::Id>;

TEST(TurnQueue, GrantsInOrderUpToTheLimit) {
  TurnQueue queue;
  queue.set_limit(2);
  for (const TurnQueue::Id id : {5, 4, 3, 2, 1}) queue.request(id, "alice");
  EXPECT_EQ(queue.grant(), Ids({5, 4}));

  queue.release(3);  // It only waited, so no turn is free.
  EXPECT_EQ(queue.grant(), Ids());
  queue.release(4);
  EXPECT_EQ(queue.grant(), Ids({2}));

  queue.set_limit(1);
  queue.release(5);
  EXPECT_EQ(queue.grant(), Ids());
  queue.set_limit(0);
  EXPECT_EQ(queue.grant(), Ids({1}));
}

TEST(TurnQueue, AFreeTurnGoesToTheOwnerWhoHoldsFewest) {
  TurnQueue queue;
  queue.set_limit(2);
  for (const TurnQueue::Id id : {1, 2, 3, 4}) queue.request(id, "alice");
  EXPECT_EQ(queue.grant(), Ids({1, 2}));
  for (const TurnQueue::Id id : {5, 6}) queue.request(id, "bob");

  queue.release(1);
  EXPECT_EQ(queue.grant(), Ids({5}));
  queue.release(2);
  EXPECT_EQ(queue.grant(), Ids({3}));
}

}  // namespace
}  // namespace sidecard
