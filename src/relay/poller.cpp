#include "relay/poller.h"

#include <array>

#include "relay/socket.h"

namespace sidecard::relay {

Result<> Poller::open(Handler handler) {
  epoll_.reset(epoll_create1(EPOLL_CLOEXEC));
  if (!epoll_) return fail_errno("cannot create an epoll descriptor");
  handler_ = std::move(handler);
  watch_ = IoWatch(epoll_.get(), EPOLLIN, [this](uint32_t) { dispatch(); });
  return {};
}

bool Poller::add(Socket& socket) {
  return control(EPOLL_CTL_ADD, socket);
}

void Poller::remove(const Socket& socket) {
  epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, socket.fd(), nullptr);
}

void Poller::requeue(Socket& socket) {
  control(EPOLL_CTL_MOD, socket);
}

bool Poller::control(int operation, Socket& socket) {
  epoll_event event{.events = EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, .data = {.ptr = &socket}};
  return epoll_ctl(epoll_.get(), operation, socket.fd(), &event) == 0;
}

void Poller::dispatch() {
  constexpr int batch = 64;
  std::array<epoll_event, batch> events;
  std::array<Socket*, batch> ready;
  const int count = epoll_wait(epoll_.get(), events.data(), batch, 0);
  if (count <= 0) return;
  // All events are noted before any is handled, since handling one may close or replace another socket.
  for (int i = 0; i < count; ++i) {
    ready[i] = static_cast<Socket*>(events[i].data.ptr);
    ready[i]->note(events[i].events);
  }
  handler_(std::span(ready).first(count));
}

}  // namespace sidecard::relay
