#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "control/framing.h"
#include "mcp/conversation.h"

namespace sidecard::mcp {

// A conversation as a stream of bytes, with one message a line.
class Lines {
 public:
  // `send` gets a line with its line break.
  Lines(Conversation& conversation, std::function<void(std::string line)> send)
      : conversation_(conversation), send_(std::move(send)) {}

  void receive(std::string_view bytes);

 private:
  void receive_line(std::string line);
  void send(const Json& message) const { send_(to_text(message) + '\n'); }

  Conversation& conversation_;
  std::function<void(std::string)> send_;
  control::Framing lines_{'\n'};
};

}  // namespace sidecard::mcp
