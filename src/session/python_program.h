#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"

// How the package in python/ is run.
namespace sidecard::session {

// The interpreter reads the package from this descriptor, and closes it.
inline constexpr int python_program_number = 5;

Result<Fd> open_python_program();

// Calls main() of a module: "kernel" or "template".
std::vector<std::string> python_command(const std::string& python, std::string_view module);

}  // namespace sidecard::session
