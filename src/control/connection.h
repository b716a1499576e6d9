#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/loop.h"
#include "control/framing.h"

namespace sidecard::control {

// The supervisor's end of one Varlink connection. It takes one call at a time, and reads no further until
// the replies to it are written, so a caller that floods or stalls holds up only itself.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  struct Events {
    std::function<void(Json message, std::vector<Fd> descriptors)> called;
    std::function<void()> closed;  // The last event. The connection may be destroyed from inside it.
  };

  // `buffered` adds up what all connections hold of unfinished messages.
  Connection(Fd socket, size_t& buffered, Events events);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  void send(const Json& message);
  // The call is over, so the next one may be read.
  void finish_call();
  void on_abandoned(std::function<void()> callback) { abandoned_ = std::move(callback); }
  [[nodiscard]] int fd() const { return socket_.get(); }

 private:
  void advance(uint32_t ready);
  bool receive();
  bool dispatch();
  bool flush();
  void close();

  Fd socket_;
  size_t& buffered_;
  Events events_;
  Framing input_;
  std::vector<Fd> descriptors_;
  std::string output_;
  size_t written_ = 0;
  bool in_call_ = false;
  std::function<void()> abandoned_;
  IoWatch watch_;
  Timer resume_{[this] { advance(0); }};
};

}  // namespace sidecard::control
