#include <gmock/gmock.h>

#include "jobs/display.h"

namespace sidecard::jobs {
namespace {

constexpr size_t mib = size_t{1} << 20;

TEST(Gauges, TellTheRateAndTheTimeLeft) {
  EXPECT_EQ(describe({"", 256 * mib, 1024 * mib, 10 * mib}), "25% of 1.0G, 10.0M/s, 1 min 17 s left");
  EXPECT_EQ(describe({"", 256 * mib, 0, 10 * mib}), "256.0M, 10.0M/s");
  EXPECT_EQ(describe({"", 2 * mib, mib, 0}), "100% of 1.0M");
}

TEST(Gauges, FitAnyTerminalAndHoldNoControls) {
  EXPECT_EQ(draw_bar({"weights", mib, 2 * mib, mib}, 66),
            "weights    [#####-----] 50% of 2.0M, 1.0M/s, 2 s left");
  for (size_t width = 0; width < 200; ++width) {
    const std::string bar =
        draw_bar({"\x1b[2J\n模型" + std::string(300, 'x'), UINT64_MAX / 2, UINT64_MAX, 1}, width);
    EXPECT_LE(bar.size(), width);
    EXPECT_THAT(bar, ::testing::Each(::testing::AllOf(::testing::Ge(' '), ::testing::Le('~'))));
  }
}

TEST(Reports, ThatAreMalformedAreRefused) {
  for (const char* line : {"", "[]", "{\"note\":1}", "{"}) EXPECT_FALSE(decode_report(line)) << line;
}

}  // namespace
}  // namespace sidecard::jobs
