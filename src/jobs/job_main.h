#pragma once

#include <string>

#include "jobs/report.h"

// Inside a job. Jobs handle no signal: whatever they leave on the disk is safe at every moment, so being
// stopped is the same as being killed.
namespace sidecard::jobs {

Result<std::string> take_order();

// A job ends with its first error, without waiting for its other threads, and when nobody listens.
void report_to_parent(const Report& report);

}  // namespace sidecard::jobs
