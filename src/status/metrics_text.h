#pragma once

#include <string>

#include "status/status.h"

namespace sidecard::status {

// In Prometheus's text format.
std::string metrics_text(const Server& server);

}  // namespace sidecard::status
