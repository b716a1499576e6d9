#pragma once

#include <string>

#include "config/specs.h"

namespace sidecard::environment {

// The hidden command that runs the job.
inline constexpr const char* build_command = "build-job";

struct BuildOrder {
  config::EnvironmentSpec spec;
  std::string build_dir;
  bool rebuild = false;        // Even if there is a generation of this recipe.
  bool fills_vacancy = false;  // Where there is no environment, the new one is linked at once.
};

std::string encode(const BuildOrder& order);
Result<BuildOrder> decode_order(std::string_view bytes);

}  // namespace sidecard::environment
