#pragma once

#include "assets/order.h"

namespace sidecard::assets {

// Finds or fetches a version of each ordered asset, several at a time. It blocks. The last report holds their
// versions, by the keys of their places, unless one has held an error.
void fetch_assets(const FetchOrder& order, const Reporter& report);

}  // namespace sidecard::assets
