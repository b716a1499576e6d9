#pragma once

#include <string>

#include "base/log.h"
#include "status/status.h"

namespace sidecard::status {

// The evidence, as indented lines that each start with a line break.
std::string failure_details(const Failure& failure);

// The same for the journal, with the MESSAGE_ID of all failures.
log::Fields failure_fields(const Failure& failure);

}  // namespace sidecard::status
