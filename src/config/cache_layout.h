#pragma once

namespace sidecard::config {

// What sidecard keeps for itself in a server's cache folder, beside the assets and the environment.
inline constexpr const char* state_folder_name = ".sidecard";

}  // namespace sidecard::config
