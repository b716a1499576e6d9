#pragma once

#include <functional>
#include <stop_token>

#include "base/quantity.h"
#include "base/result.h"

// Jobs block, and use threads for what can happen side by side.
namespace sidecard {

// Returns false if it was asked to stop.
bool sleep_unless_stopped(Duration duration, const std::stop_token& stop);

// Calls `step` for each index below `count`, starting them in order, on this thread and enough others to
// make `threads`. After an error no further step begins. Returns the first error.
Result<> for_each_index(size_t count, size_t threads, const std::function<Result<>(size_t)>& step);

}  // namespace sidecard
