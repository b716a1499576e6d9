#include "assets/exchange.h"
#include "assets/source.h"
#include "assets/tally.h"
#include "jobs/display.h"
#include "unit/assets/fetching.h"

namespace sidecard::assets {
namespace {

std::string url_for(const std::string& source, std::optional<std::string> endpoint = {}) {
  return address_of({.source = source, .endpoint = std::move(endpoint)}).url;
}

TEST(Address, GivesAllThreeAzureFormsOneUrl) {
  const std::string url = "https://acct.blob.core.windows.net/box/a/b.bin?sv=1&sig=x%2B";
  EXPECT_EQ(url_for("abfss://box@acct.dfs.core.windows.net/a/b.bin?sv=1&sig=x%2B"), url);
  EXPECT_EQ(url_for("az://acct/box/a/b.bin?sv=1&sig=x%2B"), url);
  EXPECT_EQ(url_for(url), url);
  EXPECT_TRUE(address_of({.source = url}).is_azure);
  EXPECT_FALSE(address_of({.source = "https://example.org/acct.blob.core.windows.net"}).is_azure);
}

TEST(Address, TakesAnEndpointWithOrWithoutTheAccount) {
  EXPECT_EQ(url_for("az://acct/box/b", "http://127.0.0.1:1"), "http://127.0.0.1:1/acct/box/b");
  EXPECT_EQ(url_for("az://acct/box/b", "http://[::1]:1/acct/"), "http://[::1]:1/acct/box/b");
  EXPECT_EQ(url_for("az://acct/box/b", "https://storage.example.org/"), "https://storage.example.org/box/b");
}

TEST(Address, EscapesAccentsOnce) {
  EXPECT_EQ(url_for("https://me:pw@example.org/é%20b?q"), "https://me:pw@example.org/%C3%A9%20b?q");
}

TEST(Address, ShowsNoSecretAndComparesOrigins) {
  EXPECT_EQ(public_url("https://me:pw@example.org:8/a?sig=x#y"), "https://example.org:8/a");
  EXPECT_EQ(origin_of("https://Example.org/a"), origin_of("https://example.org:443/b"));
  EXPECT_NE(origin_of("https://example.org/"), origin_of("https://example.org@other.example/"));
  EXPECT_NE(origin_of("https://example.org:80/"), origin_of("http://example.org/"));
}

TEST(ContentRanges, AreUsableOnlyWhenWholeAndInOrder) {
  EXPECT_EQ(ContentRange::parse("bytes 5-9/10").value().first, 5U);
  EXPECT_EQ(ContentRange::parse("Bytes 5-9/10").value().total, 10U);
  for (const char* text :
       {"", "bytes ", "bytes 0-9/*", "bytes */10", "bytes 9-5/10", "bytes 0-10/10", "bytes 1/2-3"}) {
    EXPECT_FALSE(ContentRange::parse(text)) << text;
  }
}

TEST(Tallies, LeaveResumedBytesOutOfTheRate) {
  const std::vector<OrderedAsset> assets{{{.name = "a"}}, {{.name = "b"}}};
  std::vector<Tally> tallies(2);
  TallyReader reader(assets, tallies, Instant());
  tallies[0].phase = Tally::Phase::fetching;
  tallies[0].total = tallies[1].total = 1000;
  tallies[0].done = 500;
  tallies[0].advance(100);
  const jobs::Report report = reader.read(Instant(2s));
  EXPECT_EQ(report.activity, "fetching 0/2 assets");
  ASSERT_EQ(report.gauges.size(), 2U);
  EXPECT_EQ(describe(report.gauges[0]), "30% of 2.0K, 50B/s, 29 s left");
}

TEST(Orders, CarryBytesThatAreNotText) {
  EXPECT_EQ(must(decode_order(encode(FetchOrder{"/caf\xe9"}))).cache_dir, "/caf\xe9");
}

}  // namespace
}  // namespace sidecard::assets
