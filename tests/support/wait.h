#pragma once

#include <functional>

#include "base/quantity.h"

namespace sidecard::test {

// Long enough for an emulated machine under load. Only a failing test ever waits that long.
inline constexpr Duration patience = 60s;

// Whether the condition came true in time.
[[nodiscard]] bool eventually(const std::function<bool()>& condition, Duration limit = patience);

// Whether the condition stayed true for the whole period.
[[nodiscard]] bool throughout(Duration period, const std::function<bool()>& condition);

}  // namespace sidecard::test
