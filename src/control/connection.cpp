#include "control/connection.h"

#include <sys/socket.h>

#include <array>
#include <cstring>

#include "base/json.h"

namespace sidecard::control {
namespace {

constexpr size_t most_descriptors = 8;
constexpr size_t chunk_size = 65536;
constexpr size_t most_buffered = 4 * max_message_size;

}  // namespace

Connection::Connection(Fd socket, size_t& buffered, Events events)
    : socket_(std::move(socket)),
      buffered_(buffered),
      events_(std::move(events)),
      watch_(socket_.get(), EPOLLIN, [this](uint32_t ready) { advance(ready); }) {}

Connection::~Connection() {
  buffered_ -= input_.buffered();
}

void Connection::send(const Json& message) {
  output_ += to_text(message) + '\0';
  flush();  // At once, so that a last reply is out before the supervisor exits.
  resume_.fire_in(0ms);
}

void Connection::finish_call() {
  in_call_ = false;
  abandoned_ = nullptr;
  resume_.fire_in(0ms);
}

void Connection::advance(uint32_t ready) {
  const auto keep_alive = shared_from_this();
  const auto is_free = [this] { return !in_call_ && output_.empty(); };
  if (!flush() || ((ready & (EPOLLHUP | EPOLLERR)) != 0 && !is_free())) return close();
  if (is_free() && !input_.has_message() && ready != 0 && !receive()) return close();
  if (is_free() && input_.has_message() && !dispatch()) return close();
  watch_.set_events((is_free() ? EPOLLIN : 0U) | (output_.empty() ? 0U : EPOLLOUT));
}

bool Connection::receive() {
  std::array<char, chunk_size> chunk;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(most_descriptors * sizeof(int))> ancillary{};
  iovec part{chunk.data(), chunk.size()};
  msghdr message{
      .msg_iov = &part, .msg_iovlen = 1, .msg_control = ancillary.data(), .msg_controllen = ancillary.size()};
  const ssize_t count = recvmsg(fd(), &message, MSG_CMSG_CLOEXEC);
  if (count <= 0) return count < 0 && errno == EAGAIN;

  if (const cmsghdr* header = CMSG_FIRSTHDR(&message); header != nullptr && header->cmsg_type == SCM_RIGHTS) {
    for (size_t offset = 0; CMSG_LEN(offset) < header->cmsg_len; offset += sizeof(int)) {
      int received = -1;
      std::memcpy(&received, CMSG_DATA(header) + offset, sizeof received);
      descriptors_.emplace_back(received);
    }
  }
  if (descriptors_.size() > most_descriptors) return false;
  if (auto appended = input_.append({chunk.data(), static_cast<size_t>(count)}); !appended) {
    send({{"error", "io.sidecard.Supervisor.Failed"},
          {"parameters", {{"message", appended.error().message}}}});
    return false;
  }
  buffered_ += count;
  return buffered_ <= most_buffered || input_.buffered() <= chunk_size;
}

bool Connection::dispatch() {
  buffered_ -= input_.buffered();
  Result<Json> message = input_.take();
  buffered_ += input_.buffered();
  if (!message) return false;
  in_call_ = true;
  events_.called(std::move(*message), std::exchange(descriptors_, {}));
  return true;
}

bool Connection::flush() {
  while (written_ < output_.size()) {
    const ssize_t count = ::send(fd(), output_.data() + written_, output_.size() - written_, MSG_NOSIGNAL);
    if (count < 0) return errno == EAGAIN && output_.size() <= max_message_size;
    written_ += count;
  }
  std::string().swap(output_);
  written_ = 0;
  return true;
}

void Connection::close() {
  const auto abandoned = std::exchange(abandoned_, nullptr);
  events_.closed();
  if (abandoned) defer(abandoned);
}

}  // namespace sidecard::control
