#include "base/text.h"

#include <gtest/gtest.h>

#include "base/endpoint.h"
#include "base/quantity.h"

namespace sidecard {
namespace {

TEST(Printable, KeepsTextAndEscapesWhatATerminalWouldObey) {
  EXPECT_EQ(printable("naïve 模型 🙂\tend"), "naïve 模型 🙂\tend");
  EXPECT_EQ(printable("\x1b]0;title\a\r\n"), "\\x1b]0;title\\x07\\x0d\\x0a");
  EXPECT_EQ(printable("\xc2\x9b"
                      "2J"),
            "\\xc2\\x9b2J");
  EXPECT_EQ(printable("cut \xe6\xa8"), "cut \\xe6\\xa8");
  EXPECT_EQ(printable_lines("a\nb\x7f"), "a\nb\\x7f");
}

TEST(ShellQuote, QuotesOnlyWhatAShellWouldInterpret) {
  EXPECT_EQ(shell_quote("http://127.0.0.1:80"), "http://127.0.0.1:80");
  EXPECT_EQ(shell_quote("http://[::1]:80"), "'http://[::1]:80'");
  EXPECT_EQ(shell_quote("it's $(x)"), "'it'\\''s $(x)'");
  EXPECT_EQ(shell_quote(""), "''");
}

TEST(Quantities, ReadAsPeopleWriteThem) {
  EXPECT_EQ(format_bytes(512), "512B");
  EXPECT_EQ(format_bytes(9'100'000'000), "8.5G");
  EXPECT_EQ(format_bytes(UINT64_MAX), "16.0E");
  EXPECT_EQ(format_duration(40ms), "40 ms");
  EXPECT_EQ(format_duration(2500ms), "2.5 s");
  EXPECT_EQ(format_duration(200s), "3 min 20 s");
  EXPECT_EQ(format_duration(48h), "2 d");
}

TEST(Addresses, HaveOneSpelling) {
  EXPECT_EQ(canonical_ip("0:0::0001"), "::1");
  EXPECT_EQ(canonical_ip("::ffff:127.0.0.1"), "127.0.0.1");
  EXPECT_EQ(canonical_ip("localhost"), std::nullopt);
  EXPECT_EQ((Endpoint{"::1", 80}.url()), "http://[::1]:80");
}

}  // namespace
}  // namespace sidecard
