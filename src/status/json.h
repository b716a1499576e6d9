#pragma once

#include "base/json_fwd.h"
#include "base/result.h"
#include "status/status.h"

// The reply to Status, which `status --json` prints. No other code knows its keys.
namespace sidecard::status {

Json encode(const Server& server);
Json encode(const Absence& absence);

// The supervisor may be of another version, so unknown members are skipped and missing ones keep their
// defaults.
Result<Server> decode(const Json& json);

}  // namespace sidecard::status
