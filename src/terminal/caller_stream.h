#pragma once

#include <sys/types.h>

#include <functional>
#include <span>
#include <string_view>

#include "base/fd.h"
#include "base/loop.h"

namespace sidecard::terminal {

// One of our standard descriptors, used from the event loop without blocking. Its O_NONBLOCK is shared with
// whoever started us, so that stays as it is.
class CallerStream {
 public:
  // `ready` is called when the next read (of standard input) or write (of the others) can make progress.
  CallerStream(int fd, std::function<void()> ready);
  CallerStream(const CallerStream&) = delete;
  CallerStream& operator=(const CallerStream&) = delete;

  // Whether `ready` is wanted. At first it is not.
  void watch(bool wanted);

  // As read(2) and write(2), with EAGAIN where those would block.
  ssize_t read(std::span<char> buffer);
  ssize_t write(std::string_view bytes);
  // Moves bulk data between this and a pipe without copying it. If it does not, go on with read() or write().
  bool splice(int pipe);

 private:
  [[nodiscard]] int fd() const { return reopened_ ? reopened_.get() : shared_; }
  [[nodiscard]] bool is_ready() const;

  int shared_;
  uint32_t event_;
  std::function<void()> ready_;
  Fd reopened_;  // The same pipe or terminal, with flags of its own.
  bool is_pipe_ = false;
  bool is_socket_ = false;
  bool is_pollable_ = false;
  IoWatch watch_;
  Timer timer_;  // Stands in for the watch where that cannot be used.
};

// Another job has the terminal, so reading or configuring it would stop this process.
bool in_background(int terminal);

}  // namespace sidecard::terminal
