#pragma once

#include <string>
#include <string_view>

// A dash in the server's name is escaped, or "power-grid" would nest under "power" and collide with it.
namespace sidecard::config {

inline constexpr size_t max_unit_name_length = 255;
inline constexpr size_t max_scope_purpose_length = 32;

// "sidecard-NAME.slice"
std::string slice_name(std::string_view server);

// "sidecard-NAME-sessions.slice", which lies inside that one.
std::string session_slice_name(std::string_view server);

// "sidecard-NAME-SIDECAR.scope". While that one is taken by the generation that is being replaced, the
// new one is "sidecard-NAME-SIDECAR:2.scope".
std::string sidecar_scope_name(std::string_view server, std::string_view sidecar, bool second = false);

// "sidecard-NAME:WHAT.scope", for all that is not a sidecar. A valid NAME leaves room for
// `max_scope_purpose_length` characters of WHAT.
std::string scope_name(std::string_view server, std::string_view what);

}  // namespace sidecard::config
