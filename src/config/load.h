#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "config/specs.h"

namespace sidecard::config {

inline constexpr size_t max_file_bytes = size_t{4} << 20;

// Reads and validates a file. The error holds every fault, one a line, as
// "file:line:column: key: what is wrong, and what would be right".
Result<ServerSpec> load(const std::string& path);

// The same for text that stands for the content of `path`.
Result<ServerSpec> parse(std::string_view text, const std::string& path);

}  // namespace sidecard::config
