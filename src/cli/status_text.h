#pragma once

#include <string>

#include "base/json_fwd.h"
#include "terminal/screen.h"

namespace sidecard::cli {

using terminal::Cell;
using terminal::Screen;
using terminal::Style;

// One server's status, for people. It tolerates missing fields, since the supervisor may be older than we
// are.
std::string status_text(const Json& status, const Screen& screen);

}  // namespace sidecard::cli
