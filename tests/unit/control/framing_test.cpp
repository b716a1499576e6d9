#include "control/framing.h"

#include <gmock/gmock.h>

#include "base/json.h"

namespace sidecard::control {
namespace {

using namespace std::string_literals;

TEST(Framing, FindsTheSameMessagesHoweverTheBytesArrive) {
  const std::string stream = "{\"a\":1}\0{\"b\":\"[[\\\"\"}\0{}\0"s;
  for (size_t piece = 1; piece <= stream.size(); ++piece) {
    Framing framing;
    std::string seen;
    for (size_t offset = 0; offset < stream.size(); offset += piece) {
      ASSERT_TRUE(framing.append(std::string_view(stream).substr(offset, piece)));
      while (framing.has_message()) seen += framing.take().value().dump() + '\0';
    }
    EXPECT_EQ(seen, stream);
    EXPECT_EQ(framing.buffered(), 0U);
  }
}

TEST(Framing, RefusesWhatIsTooLongBeforeItEnds) {
  Framing framing;
  EXPECT_TRUE(framing.append(std::string(max_message_size, ' ')));
  EXPECT_THAT(framing.append(" ").error().message, testing::HasSubstr("16.0M"));
}

TEST(Framing, RefusesRubbishAndDeepNestingAndGoesOn) {
  Framing framing('\n');
  ASSERT_TRUE(
      framing.append("\xff\n[]\n{\"a\":" + std::string(5000, '[') + std::string(5000, ']') + "}\n{}\n"));
  EXPECT_FALSE(framing.take());
  EXPECT_FALSE(framing.take());
  EXPECT_THAT(framing.take().error().message, testing::HasSubstr("nested"));
  EXPECT_TRUE(framing.take());
}

}  // namespace
}  // namespace sidecard::control
