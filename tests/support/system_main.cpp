#include <gmock/gmock.h>

#include <cstdio>

#include "support/host.h"
#include "support/paths.h"

int main(int argc, char** argv) {
  ::testing::InitGoogleMock(&argc, argv);
  if (!GTEST_FLAG_GET(list_tests) && !sidecard::test::exists(sidecard::test::fake_sidecar)) {
    std::puts("These tests change the host that they run on. Run them with scripts/test.");
    return EXIT_FAILURE;
  }
  return RUN_ALL_TESTS();
}
