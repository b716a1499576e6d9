#pragma once

#include <functional>
#include <span>

#include "base/fd.h"
#include "base/loop.h"

namespace sidecard::relay {

class Socket;

// The relay's sockets, as one source of the loop. sd-event dispatches one source for each epoll_wait; this
// handles a batch, but a bounded one, so that the loop's other sources get their turn under any load.
class Poller {
 public:
  using Handler = std::function<void(std::span<Socket* const> ready)>;

  Result<> open(Handler handler);

  // Edge-triggered. Fails when the kernel has no room for another watch.
  [[nodiscard]] bool add(Socket& socket);
  void remove(const Socket& socket);

  // Reports the socket once more, behind the others, if it is still ready.
  void requeue(Socket& socket);

 private:
  bool control(int operation, Socket& socket);
  void dispatch();

  Handler handler_;
  Fd epoll_;
  IoWatch watch_;
};

}  // namespace sidecard::relay
