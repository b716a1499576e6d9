#pragma once

#include "base/result.h"
#include "config/site.h"
#include "config/specs.h"

namespace sidecard::host {

using config::Account;
using config::Site;

// Looks the accounts up and changes nothing.
Result<Site> resolve_site(const config::ServerSpec& spec);

// Creates the homes that sidecard owns. Fails if this process cannot act as the two accounts.
Result<> create_homes(const Site& site);

}  // namespace sidecard::host
