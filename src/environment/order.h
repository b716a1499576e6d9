#pragma once

#include <string>

#include "config/specs.h"

namespace sidecard::environment {

// The hidden command that runs the job.
inline constexpr const char* build_command = "build-job";

struct BuildOrder {
  config::EnvironmentSpec spec;
  std::string build_dir;
  bool tidy_only = false;  // Remove unused generations, and build nothing.
};

std::string encode(const BuildOrder& order);
Result<BuildOrder> decode_order(std::string_view bytes);

}  // namespace sidecard::environment
