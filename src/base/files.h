#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

#include "base/result.h"

namespace sidecard {

// More than `limit` bytes is an error with the code EFBIG.
Result<std::string> read_file(const std::string& path, size_t limit = size_t{16} << 20);

enum class Durability { cached, synced };

// Readers see the old content or the new, never a part.
Result<> replace_file(const std::string& path, std::string_view content, mode_t mode, Durability durability);

}  // namespace sidecard
