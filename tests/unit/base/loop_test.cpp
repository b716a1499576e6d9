#include "base/loop.h"

#include <gtest/gtest.h>

#include "base/fd.h"

namespace sidecard {
namespace {

TEST(Loop, ACallbackCanDestroyItsOwnSourceAndGoOnUsingItsCaptures) {
  const Pipe pipe = make_pipe().value();
  ASSERT_TRUE(write_all(pipe.write.get(), "x"));
  std::string seen;
  IoWatch watch;
  watch = IoWatch(pipe.read.get(), EPOLLIN, [&, word = std::string(100, 'w')](uint32_t) {
    watch = {};
    seen += word;
    defer(quit_loop);
  });
  run_loop();
  EXPECT_EQ(seen, std::string(100, 'w'));
}

TEST(Loop, ACancelledTimerStaysSilent) {
  int fired = 0;
  Timer timer([&] { ++fired; });
  timer.fire_in(0ms);
  EXPECT_TRUE(timer.armed());
  timer.cancel();
  after(1ms, quit_loop);
  run_loop();
  EXPECT_EQ(fired, 0);
}

}  // namespace
}  // namespace sidecard
