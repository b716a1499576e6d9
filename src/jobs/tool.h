#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "config/specs.h"

// Other programs, as a job runs them: in its own scope, and waiting for them.
namespace sidecard::jobs {

config::Variables own_variables();

// The program's path, looked up in our PATH unless it holds a slash.
std::optional<std::string> find_tool(const std::string& name);

// argv[0] is a path. The error reads "exited with status 3", and has a code if a program could not be run.
Result<> run_tool(const std::vector<std::string>& argv, const config::Variables& variables);

// The same, and returns its standard output. After `timeout` it is killed, with its children.
Result<std::string> capture_tool(const std::vector<std::string>& argv, size_t limit, Duration timeout);

}  // namespace sidecard::jobs
