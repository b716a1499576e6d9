#pragma once

#include "assets/download.h"
#include "assets/part_file.h"
#include "support/origin.h"
#include "unit/assets/fetching.h"

namespace sidecard::assets {

using test::noise;
using test::Origin;

class DownloadTest : public HashingTest {
 protected:
  Result<std::string> download(const std::string& url) {
    asset_.spec.source = url;
    Network network{patience_};
    Tally tally;
    return download_asset(asset_, network, tally, reporter_);
  }

  // The digest that was computed on the way, and the file, both are those of `content`.
  ::testing::AssertionResult arrives(const std::string& url, const std::string& content) {
    const Result<std::string> digest = download(url);
    if (!digest) return ::testing::AssertionFailure() << digest.error().message;
    if (content_of(draft()) != content) return ::testing::AssertionFailure() << "the file differs";
    if (*digest != sha256_of(content)) return ::testing::AssertionFailure() << "the digest differs";
    return ::testing::AssertionSuccess();
  }

  [[nodiscard]] std::string draft() const { return draft_path(asset_.path); }

  OrderedAsset asset_{{.name = "weights"}, path("weights")};
  Patience patience_{.first_delay = 1ms};
  std::string content_ = noise(9 * mib + 123);
};

}  // namespace sidecard::assets
