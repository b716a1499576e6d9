#pragma once

#include <string>
#include <string_view>

// A dash in the server's name is escaped, or "power-grid" would nest under "power" and collide with it.
namespace sidecard::config {

// "sidecard-NAME.slice"
std::string slice_name(std::string_view server);

// "sidecard-NAME-SIDECAR.scope". While that one is taken by the generation that is being replaced, the
// new one is "sidecard-NAME-SIDECAR:2.scope".
std::string sidecar_scope_name(std::string_view server, std::string_view sidecar, bool second = false);

// "sidecard-NAME:WHAT.scope", for all that is not a sidecar. WHAT has up to 32 characters.
std::string scope_name(std::string_view server, std::string_view what);

}  // namespace sidecard::config
