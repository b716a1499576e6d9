#pragma once

#include "provision/job_main.h"

namespace sidecard::provision {

// Brings the ordered assets up to date, several at a time. It blocks. The last report holds their stamps,
// unless one has held an error.
void fetch_assets(const FetchOrder& order, const Reporter& report);

}  // namespace sidecard::provision
