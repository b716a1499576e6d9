#pragma once

#include <string>
#include <string_view>

#include "session/execution.h"

// What passes between a caller and the session service, on a socket that serves one execution. Each message
// is a line. The caller sends a request, perhaps `peek_line` and `cancel_line`, and `received_line` once it
// has the reply. If it hangs up sooner, the execution goes on, and its result is kept for the next caller.
namespace sidecard::session {

inline constexpr std::string_view peek_line = "peek\n";
inline constexpr std::string_view cancel_line = "cancel\n";
inline constexpr std::string_view received_line = "received\n";

struct ServiceReply {
  Execution execution;
  bool is_partial = false;  // It answers `peek_line`.
};

Result<std::string> request_line(const Request& request);
Result<Request> read_request(std::string_view line);

std::string reply_line(const ServiceReply& reply);
Result<ServiceReply> read_reply(std::string_view line);

}  // namespace sidecard::session
