#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "base/result.h"

namespace sidecard::host {

// A port that is free on `host` and not among `taken`. It lies outside the ephemeral range, so that no
// outgoing connection can take it while its sidecar loads or restarts.
Result<uint16_t> pick_free_port(const std::string& host, const std::set<uint16_t>& taken);

}  // namespace sidecard::host
