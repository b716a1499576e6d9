#pragma once

#include <string>

#include "base/json_fwd.h"

namespace sidecard::control {

// The evidence in a status's Failure, as indented lines that each start with a line break.
std::string failure_details(const Json& failure);

}  // namespace sidecard::control
