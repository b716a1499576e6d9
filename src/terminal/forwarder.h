#pragma once

#include <termios.h>

#include <memory>
#include <optional>
#include <vector>

#include "base/fd.h"
#include "base/loop.h"
#include "host/launch.h"

namespace sidecard::terminal {

// Stands between our standard descriptors and a child that must not hold them. The child gets a fresh pty if
// we run on a terminal, and fresh pipes otherwise; the bytes are copied on the event loop.
class Forwarder {
 public:
  enum class Screen {
    shared,     // We go on writing lines to the terminal ourselves.
    exclusive,  // Only the child writes to it.
  };

  // Ignores SIGPIPE from then on.
  static Result<std::unique_ptr<Forwarder>> open(Screen screen = Screen::shared);
  ~Forwarder();

  // Sets descriptors 0 to 2 and the terminal. The launch's account must be set already.
  void attach(host::Launch& launch) const;
  // The same three descriptors, for a child that another process spawns.
  [[nodiscard]] const std::vector<int>& child_ends() const { return child_ends_; }
  // Call it once the child has them.
  void release_child_ends();

  // Writes out what is left, waiting for a slow reader, and restores the terminal.
  void finish();
  // Some output could not be written although it had a reader. The cause has been logged.
  [[nodiscard]] bool lost_output() const;

 private:
  class Input;
  class Output;

  Forwarder();
  Result<> open_terminal(Screen screen);
  Result<> open_input_pipe();
  Result<> open_output_pipe(int ours);
  void copy_window_size() const;
  void restore_terminal();

  std::vector<int> child_ends_;
  std::vector<Fd> owned_child_ends_;
  Fd pty_;
  std::optional<termios> saved_mode_;
  SignalWatch resized_;
  std::unique_ptr<Input> input_;
  std::vector<std::unique_ptr<Output>> outputs_;
};

// Gives a child the descriptors 0, 1 and so on. A pty as the first becomes its controlling terminal, and its
// account's property if it was `owner`'s, so that the child can open /dev/stdout.
void attach_descriptors(host::Launch& launch, const std::vector<int>& descriptors, uid_t owner);

// A child opens its pipes again when it uses /dev/stdout. Others cannot reach them: they have no path.
Result<Pipe> make_pipe_for_any_user();

// The child's side of a pty.
bool is_pty(int fd);

}  // namespace sidecard::terminal
