#pragma once

#include "assets/order.h"
#include "assets/remote.h"
#include "assets/tally.h"

namespace sidecard::assets {

// Fetches a remote asset into draft_path(asset.path), and returns its SHA-256. It blocks. After an
// error the draft stays, to be resumed.
Result<std::string> download_asset(const OrderedAsset& asset, Network& network, Tally& tally,
                                   const Reporter& report);

}  // namespace sidecard::assets
