#include "support/system_test.h"

namespace sidecard::test {
namespace {

using Demo = SystemTest;

TEST_F(Demo, ASidecarSavesMostOfTheMemory) {
  const std::string shown = sh(User().runs(fmt::format("python3 {}/examples/retro/demo.py", source_dir)));

  const std::string_view total = split(std::string_view(shown).substr(shown.rfind("\ntotal")), '\n').at(0);
  const std::vector<std::string_view> words = split(total, ' ');  // total N MiB N MiB
  EXPECT_GT(parse_number<int>(words.at(1)).value_or(0), 8 * 128) << shown;
  EXPECT_THAT(parse_number<int>(words.at(3)).value_or(0),
              ::testing::AllOf(::testing::Gt(128), ::testing::Lt(3 * 128)))
      << shown;
}

}  // namespace
}  // namespace sidecard::test
