#include "session/sender.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

namespace sidecard::session {

void Sender::open(Fd fd) {
  fd_ = std::move(fd);
  struct stat status{};
  is_socket_ = fstat(fd_.get(), &status) == 0 && S_ISSOCK(status.st_mode);
  if (!is_socket_) set_nonblocking(fd_.get());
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
  const std::string_view rest = std::string_view(pending_).substr(sent_);
  // A socket may come from a caller, whose own copy of it shares O_NONBLOCK and could clear that.
  const ssize_t count = is_socket_ ? ::send(fd_.get(), rest.data(), rest.size(), MSG_DONTWAIT)
                                   : write(fd_.get(), rest.data(), rest.size());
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
