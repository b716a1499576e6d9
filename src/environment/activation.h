#pragma once

#include <string>

#include "config/specs.h"

namespace sidecard::environment {

// Puts the environment at `prefix` first in PATH. Call it last, so that a PATH in `env` does not undo it.
void activate(config::Variables& variables, config::EnvironmentType type, const std::string& prefix);

}  // namespace sidecard::environment
