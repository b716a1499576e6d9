#pragma once

#include <string>

#include "base/json_fwd.h"

namespace sidecard::cli {

// One server's status, for people. It tolerates missing fields, since the supervisor may be older than we
// are.
std::string status_text(const Json& status, bool colour);

}  // namespace sidecard::cli
