#pragma once

#include <string>

#include "status/status.h"
#include "terminal/screen.h"

// One server's status, for people.
namespace sidecard::status {

std::string status_text(const Server& server, const terminal::Screen& screen);
std::string status_text(const Absence& absence, const terminal::Screen& screen);

}  // namespace sidecard::status
