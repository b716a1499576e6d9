#include "assets/download.h"

#include "assets/attempt.h"

namespace sidecard::assets {
namespace {

// Whatever goes wrong with ranges, one plain stream is always a single version of the file.
Result<std::string> attempt_until_whole(Download& download) {
  const config::AssetSpec& asset = download.asset.spec;
  Retries retries(download);
  bool ranges = true;
  bool changed_before = false;
  while (true) {
    Attempt attempt(download, ranges);
    Result<std::string> digest = attempt.run();
    if (digest) {
      const bool is_wrong = asset.checksum && *asset.checksum != *digest;
      if (!is_wrong || !(attempt.resumed() || attempt.unguarded())) return digest;
      ranges = !attempt.unguarded();
      download.report(
          {.warning = fmt::format("asset {}: its parts do not add up; starting over", asset.name)});
    } else if (digest.error().code == changed_midway) {
      // Servers behind one name may each have an ETag of their own.
      ranges = !std::exchange(changed_before, true);
      download.report({.warning = fmt::format("asset {} changed on the server; starting over", asset.name)});
    } else if (digest.error().code == ranges_unusable && ranges) {
      ranges = false;
    } else {
      TRY(retries.wait(digest.error(), attempt.streamed()));
    }
  }
}

}  // namespace

Result<std::string> download_asset(const OrderedAsset& asset, Network& network, Tally& tally,
                                   const Reporter& report) {
  const std::unique_ptr<Remote> remote = TRY(Remote::open(asset, network));
  Download download{asset, network.patience, *remote, tally, report};
  Result<std::string> digest = attempt_until_whole(download);
  if (!digest) return Failed(digest.error().within("cannot fetch " + remote->shown_url()));
  return digest;
}

}  // namespace sidecard::assets
