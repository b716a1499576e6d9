#pragma once

#include <string>
#include <string_view>

#include "base/fd.h"
#include "base/loop.h"

namespace sidecard::session {

// Writes to a pipe or a socket as fast as the other side reads. SIGPIPE must be ignored.
class Sender {
 public:
  void open(Fd fd);
  void send(std::string_view bytes);
  void close_when_sent();
  [[nodiscard]] bool is_idle() const { return pending_.empty(); }

 private:
  void flush();

  Fd fd_;
  IoWatch writable_;
  std::string pending_;
  size_t sent_ = 0;
  bool is_socket_ = false;
  bool closing_ = false;
};

}  // namespace sidecard::session
