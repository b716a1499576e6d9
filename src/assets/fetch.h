#pragma once

#include "assets/order.h"

namespace sidecard::assets {

// Brings the ordered assets up to date, several at a time. It blocks. The last report holds their versions,
// unless one has held an error.
void fetch_assets(const FetchOrder& order, const Reporter& report);

}  // namespace sidecard::assets
