#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "config/site.h"

// The gateway has no rights in a session's folder. For each transfer, the supervisor forks a helper that
// takes on the session's, and only then reads the path, from a packet socket:
//
//   gateway: "R" or "W", and the path    helper: an errno or 0, and with 0 the open file
//   gateway: "C", once it has written    helper: an errno, 0 for a new file, or EEXIST for a replaced one
//
// If the gateway hangs up before "C", the folder keeps what it had.
namespace sidecard::gateway {

inline constexpr char read_order = 'R';
inline constexpr char write_order = 'W';
inline constexpr std::string_view commit_order = "C";

// For a forked process, whose rights it gives up.
void serve_file(int socket, const std::string& folder, const config::Account& account);

void send_file_answer(int socket, int code, int file = -1);

}  // namespace sidecard::gateway
