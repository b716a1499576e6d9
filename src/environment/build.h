#pragma once

#include "environment/order.h"
#include "jobs/report.h"

namespace sidecard::environment {

// Builds a new generation unless the one in place will do, and removes those that are unused. It blocks.
// A failure is reported last.
void build_environment(const BuildOrder& order, const jobs::Reporter& report);

}  // namespace sidecard::environment
