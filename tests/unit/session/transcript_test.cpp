#include "session/transcript.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/json.h"
#include "session/mcp_tool.h"

namespace sidecard::session {
namespace {

ImagePart png_part(const std::string& path, const std::string& base64, bool is_last = true) {
  return {.image = {.path = path, .mime_type = "image/png", .base64 = base64}, .is_last = is_last};
}

TEST(Images, PartsOfTwoSendersBecomeImageContentAfterTheText) {
  Transcript transcript(0);
  transcript.add_image_part(png_part("a", "AAAA", false));
  transcript.add_image_part(png_part("b", "BBBB"));
  transcript.add_image_part(png_part("a", "Ag=="));

  const Json result = tool_result(std::move(transcript).finish());
  ASSERT_EQ(result["content"].size(), 3);
  EXPECT_EQ(result["content"][0]["type"], "text");
  EXPECT_EQ(result["content"][1], Json({{"type", "image"}, {"mimeType", "image/png"}, {"data", "AAAAAg=="}}));
  EXPECT_EQ(result["structuredContent"]["images"][1], Json({{"path", "b"}, {"mime_type", "image/png"}}));
}

TEST(Images, ThoseThatAClientWouldRejectAreOnlyNamed) {
  Transcript transcript(0);
  transcript.add_image_part(png_part("cut short", "AAAA", false));
  transcript.add_image_part(png_part("no base64", "A=A!"));
  transcript.add_image_part(png_part("too large", std::string((1 << 20) + 4, 'A')));
  transcript.add_image_part({.image = {.path = "no picture", .mime_type = "text/html", .base64 = "AAAA"}});

  const Json result = tool_result(std::move(transcript).finish());
  EXPECT_EQ(result["content"].size(), 1);
  EXPECT_EQ(result["structuredContent"]["images"].size(), 4);
}

TEST(Images, AFloodIsCutAndCounted) {
  Transcript transcript(0);
  for (int number = 0; number < 500; ++number)
    transcript.add_image_part(png_part(std::to_string(number), "AAAA"));

  const Json result = tool_result(std::move(transcript).finish());
  EXPECT_EQ(result["content"].size(), 1 + 8);
  EXPECT_EQ(result["structuredContent"]["images"].size(), 100);
  EXPECT_THAT(result["structuredContent"]["stderr"].get<std::string>(),
              ::testing::HasSubstr("8 of 500 images"));
}

}  // namespace
}  // namespace sidecard::session
