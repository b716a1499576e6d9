#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "http/message.h"

namespace sidecard::relay {

// Follows one request and its response as their bytes pass. What it cannot follow (an upgrade, another
// protocol, a malformed message) makes it a tunnel, which only the two ends can finish.
class Call {
 public:
  // Returns how many of the bytes belong to this call. The rest is a later, pipelined request.
  size_t follow_request(std::string_view bytes);
  void follow_response(std::string_view bytes);

  [[nodiscard]] bool is_tunnel() const { return tunnel_; }
  [[nodiscard]] bool has_header() const { return request_.outline().has_header; }
  [[nodiscard]] bool request_ended() const { return !tunnel_ && request_.complete(); }
  [[nodiscard]] bool response_ended() const { return !tunnel_ && response_ && response_->complete(); }

  // Whether both sides mean to use the connection again.
  [[nodiscard]] bool keeps_alive() const;

  // The request so far, in case it has to be sent again. The first byte of a response ends that.
  [[nodiscard]] const std::optional<std::string>& copy() const { return copy_; }
  void drop_large_copy();

 private:
  http::Message request_{http::Message::Kind::request};
  std::optional<http::Message> response_;
  std::optional<std::string> copy_{std::in_place};
  bool tunnel_ = false;
};

}  // namespace sidecard::relay
