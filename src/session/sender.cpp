#include "session/sender.h"

#include <unistd.h>

namespace sidecard::session {

void Sender::open(Fd fd) {
  fd_ = std::move(fd);
  set_nonblocking(fd_.get());
}

void Sender::send(std::string_view bytes) {
  pending_ += bytes;
  flush();
}

void Sender::close_when_sent() {
  closing_ = true;
  flush();
}

void Sender::flush() {
  const ssize_t count = write(fd_.get(), pending_.data() + sent_, pending_.size() - sent_);
  if (count > 0) sent_ += count;
  if (sent_ < pending_.size() && (count >= 0 || errno == EAGAIN)) {
    if (!writable_) writable_ = IoWatch(fd_.get(), EPOLLOUT, [this](uint32_t) { flush(); });
    return;
  }
  std::string().swap(pending_);
  sent_ = 0;
  writable_ = {};
  if (closing_) fd_.reset();
}

}  // namespace sidecard::session
