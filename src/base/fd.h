#pragma once

#include <string_view>
#include <utility>

#include "base/result.h"

namespace sidecard {

// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~Fd() { reset(); }

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  int release() { return std::exchange(fd_, -1); }
  void reset(int fd = -1);

 private:
  int fd_ = -1;
};

struct Pipe {
  Fd read;
  Fd write;
};

// Both ends block and close on exec.
Result<Pipe> make_pipe();

void set_nonblocking(int fd);

// For descriptors that block.
Result<> write_all(int fd, std::string_view bytes);

// Reads to the end. More than `limit` bytes is an error with the code EFBIG.
Result<std::string> read_all(int fd, size_t limit);

}  // namespace sidecard
