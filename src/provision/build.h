#pragma once

#include "provision/job_main.h"

namespace sidecard::provision {

// Builds a new generation unless the one in place will do, and removes those that are unused. It blocks.
// A failure is reported last.
void build_environment(const BuildOrder& order, const Reporter& report);

}  // namespace sidecard::provision
