#pragma once

#include <string>

#include "base/json_fwd.h"
#include "base/result.h"

namespace sidecard::cli {

enum class Patience {
  brief,     // A supervisor that does not answer within seconds is stuck.
  unlimited  // The answer waits for a load.
};

// Calls a method of io.sidecard.Supervisor. The error's code is ENOENT when the server is not running.
Result<Json> call_supervisor(const std::string& name, const std::string& method, const Json& parameters,
                             Patience patience);

}  // namespace sidecard::cli
