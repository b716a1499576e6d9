#pragma once

#include <string_view>

namespace sidecard::config {

inline constexpr std::string_view name_rule =
    R"(use letters, digits, "_", "." and "-", and start with a letter or digit)";

inline constexpr size_t longest_session_name = 64;

// Of a server or a sidecar.
bool is_valid_name(std::string_view name);

// Letters, digits and underscores, and no digit first.
bool is_identifier(std::string_view text);

bool is_module_name(std::string_view name);

}  // namespace sidecard::config
