#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/specs.h"
#include "host/site.h"

// A child's environment is built in steps: inherit, add the server's, activate the Python environment.
namespace sidecard::host {

// Our own environment without systemd's variables, and with the account's HOME, USER and LOGNAME.
config::Variables inherited_variables(const Account& account);

// Only PATH, the locale and TERM out of `from`, with the account's HOME, USER and LOGNAME.
config::Variables session_variables(const config::Variables& from, const Account& account);

// MCP_ASSET_CACHE_DIR and every sidecar's URL. A sidecar whose port is not chosen yet has none.
config::Variables discovery_variables(const config::ServerSpec& spec, const Site& site);

// Replaces ${NAME} for the names in `known`, and nothing else.
std::string expand(std::string_view text, const config::Variables& known);
std::vector<std::string> expand(const std::vector<std::string>& words, const config::Variables& known);

// Adds the server's `env` and then `own_env`, with ${NAME} replaced from `ours` (the discovery variables, and
// more for a sidecar), loopback in no_proxy, and PYTHONUNBUFFERED.
void add_configured_variables(config::Variables& variables, const config::ServerSpec& spec,
                              const config::Variables& ours, const config::Variables& own_env);

// Adds what every child gets: those, and `ours` itself, which wins.
void add_server_variables(config::Variables& variables, const config::ServerSpec& spec,
                          const config::Variables& ours);

}  // namespace sidecard::host
