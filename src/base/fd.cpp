#include "base/fd.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>

namespace sidecard {

void Fd::reset(int fd) {
  if (fd_ >= 0) {
    const int saved = errno;
    close(fd_);
    errno = saved;
  }
  fd_ = fd;
}

Result<Pipe> make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) < 0) return fail_errno("cannot create a pipe");
  return Pipe{Fd(ends[0]), Fd(ends[1])};
}

void set_nonblocking(int fd) {
  fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
}

Result<> write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(fd, bytes.data(), bytes.size()));
    if (written < 0) return fail_errno("cannot write");
    bytes.remove_prefix(written);
  }
  return {};
}

Result<std::string> read_all(int fd, size_t limit) {
  std::string content;
  std::array<char, 16384> chunk;
  while (const ssize_t count = TEMP_FAILURE_RETRY(read(fd, chunk.data(), chunk.size()))) {
    if (count < 0) return fail_errno("cannot read");
    content.append(chunk.data(), count);
    if (content.size() > limit) return fail_with_code(EFBIG, "cannot read");
  }
  return content;
}

}  // namespace sidecard
