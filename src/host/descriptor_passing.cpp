#include "host/descriptor_passing.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <list>

#include "base/loop.h"

namespace sidecard::host {

Result<SocketPair> make_socket_pair(int type) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()) < 0)
    return fail_errno("cannot create a socket pair");
  return SocketPair{Fd(ends[0]), Fd(ends[1])};
}

Result<Fd> make_memory_file(std::string_view content) {
  Fd file(memfd_create("sidecard", MFD_CLOEXEC));
  if (!file || !write_all(file.get(), content) || lseek(file.get(), 0, SEEK_SET) < 0)
    return fail_errno("cannot create a file in memory");
  return file;
}

std::vector<int> numbers_of(const std::vector<Fd>& descriptors) {
  std::vector<int> numbers(descriptors.size());
  std::ranges::transform(descriptors, numbers.begin(), &Fd::get);
  return numbers;
}

ssize_t send_with_descriptors(int socket, std::string_view bytes, const std::vector<int>& descriptors) {
  iovec part{const_cast<char*>(bytes.data()), bytes.size()};
  msghdr message{.msg_iov = &part, .msg_iovlen = 1};
  const size_t size = descriptors.size() * sizeof(int);
  std::vector<char> ancillary(CMSG_SPACE(size));
  if (!descriptors.empty()) {
    message.msg_control = ancillary.data();
    message.msg_controllen = ancillary.size();
    const cmsghdr header{.cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(ancillary.data(), &header, sizeof header);
    std::memcpy(ancillary.data() + CMSG_LEN(0), descriptors.data(), size);
  }
  return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL));
}

ssize_t receive_with_descriptors(int socket, std::span<char> buffer, std::vector<Fd>& descriptors) {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(most_descriptors * sizeof(int))> ancillary{};
  iovec part{buffer.data(), buffer.size()};
  msghdr message{
      .msg_iov = &part, .msg_iovlen = 1, .msg_control = ancillary.data(), .msg_controllen = ancillary.size()};
  const ssize_t count = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
  const cmsghdr* header = count < 0 ? nullptr : CMSG_FIRSTHDR(&message);
  if (header == nullptr || header->cmsg_type != SCM_RIGHTS) return count;
  for (size_t offset = 0; CMSG_LEN(offset) < header->cmsg_len; offset += sizeof(int)) {
    int received = -1;
    std::memcpy(&received, CMSG_DATA(header) + offset, sizeof received);
    descriptors.emplace_back(received);
  }
  return count;
}

void when_readable(Fd fd, std::function<void(Fd)> callback) {
  struct Waiting {
    Fd fd;
    IoWatch watch;
  };
  static auto& all = *new std::list<Waiting>;
  const auto waiting = all.insert(all.end(), {.fd = std::move(fd)});
  waiting->watch = IoWatch(waiting->fd.get(), EPOLLIN, [waiting, callback = std::move(callback)](uint32_t) {
    Fd readable = std::move(waiting->fd);
    all.erase(waiting);
    callback(std::move(readable));
  });
}

}  // namespace sidecard::host
