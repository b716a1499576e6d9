#pragma once

#include "environment/order.h"
#include "jobs/report.h"

namespace sidecard::environment {

// The path of the program that builds such an environment.
Result<std::string> find_builder(config::EnvironmentType type);

// Builds a new generation unless there is one that will do, and removes those that are unused. It blocks.
// A failure is reported last.
void build_environment(const BuildOrder& order, const jobs::Reporter& report);

}  // namespace sidecard::environment
