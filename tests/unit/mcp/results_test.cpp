#include "mcp/results.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/json.h"
#include "mcp/resources.h"
#include "session/transcript.h"

namespace sidecard::mcp {
namespace {

using session::Execution;
using session::ImagePart;
using session::Transcript;

Json reply_for(const Execution& execution) {
  return tool_result(execution_fields(execution, "own", "https://lab.example"), false, execution.images);
}

ImagePart png_part(const std::string& path, const std::string& base64, bool is_last = true) {
  return {.image = {.path = path, .mime_type = "image/png", .base64 = base64}, .is_last = is_last};
}

TEST(Images, PartsOfTwoSendersBecomeImageContentAfterTheText) {
  Transcript transcript(0);
  transcript.add_image_part(png_part("a", "AAAA", false));
  transcript.add_image_part(png_part("b", "BBBB"));
  transcript.add_image_part(png_part("a", "Ag=="));

  const Json result = reply_for(std::move(transcript).finish());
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

  const Json result = reply_for(std::move(transcript).finish());
  EXPECT_EQ(result["content"].size(), 1);
  EXPECT_EQ(result["structuredContent"]["images"].size(), 4);
}

TEST(Images, AFloodIsCutAndCounted) {
  Transcript transcript(0);
  for (int number = 0; number < 500; ++number)
    transcript.add_image_part(png_part(std::to_string(number), "AAAA"));

  const Json result = reply_for(std::move(transcript).finish());
  EXPECT_EQ(result["content"].size(), 1 + 8);
  EXPECT_EQ(result["structuredContent"]["images"].size(), 100);
  EXPECT_THAT(result["structuredContent"]["stderr"].get<std::string>(),
              ::testing::HasSubstr("8 of 500 images"));
}

TEST(Artifacts, HaveAnAddressThatHoldsAnyName) {
  const Json artifact =
      reply_for({.artifacts = {{.name = "out/é #?%.csv"}}})["structuredContent"]["artifacts"][0];
  EXPECT_EQ(artifact["url"], "https://lab.example/sessions/own/files/out/%C3%A9%20%23%3F%25.csv");
  EXPECT_EQ(read_resource_uri(artifact["uri"].get<std::string>()).value_or(FileAddress()).name,
            "out/é #?%.csv");
}

}  // namespace
}  // namespace sidecard::mcp
