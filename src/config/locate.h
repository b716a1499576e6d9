#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "config/names.h"

namespace sidecard::config {

inline constexpr std::string_view system_folder = "/etc/sidecard";

// SERVER on the command line is a path if it holds a slash or ends in ".toml", and a name otherwise.
bool is_path(std::string_view server);

// The file for SERVER: the path itself, or NAME.toml in ~/.config/sidecard (not for root) or /etc/sidecard.
Result<std::string> locate(const std::string& server);

// The same, or where the file belongs if there is none yet.
Result<std::string> locate_or_place(const std::string& server);

// The names of all configurations in those folders, sorted.
std::vector<std::string> configured_servers();

}  // namespace sidecard::config
