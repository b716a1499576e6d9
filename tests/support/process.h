#pragma once

#include <sys/types.h>

#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.h"
#include "support/wait.h"

// Commands are bash command lines. Bash executes a single command in its own place, so a Process's pid is
// that command's; in a longer line, say `exec`.
namespace sidecard::test {

struct Outcome {
  int status = 0;  // 128 + N after signal N.
  std::string out;
  std::string err;

  [[nodiscard]] bool ok() const { return status == 0; }
  [[nodiscard]] std::string text() const { return out + err; }
};

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

// A command in the background, in a session of its own. Destroying it kills its process group.
class Process {
 public:
  enum class Io { pipes, terminal };

  // On a terminal, standard error is part of out().
  explicit Process(const std::string& command, Io io = Io::pipes);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] bool running();
  void signal(int number) const;

  void send(std::string_view input);  // "\x03" is Ctrl-C on a terminal.
  void close_input();                 // For a terminal, a hang-up.
  void resize(unsigned short rows, unsigned short columns) const;

  // Everything so far.
  [[nodiscard]] std::string out();
  [[nodiscard]] std::string err() const;

  // Waits until either stream holds the text.
  [[nodiscard]] bool prints(std::string_view text, Duration limit = patience);

  // Waits for the next whole line of standard output.
  std::string read_line(Duration limit = patience);

  // Throws if it does not end in time.
  Outcome wait(Duration limit = patience);

 private:
  void drain_terminal();

  std::string command_;
  Io io_;
  Fd input_;  // The terminal's master side, or a pipe.
  Fd out_;    // Output goes to files in memory, so that a process never waits for the test to read.
  Fd err_;
  Fd exit_;
  pid_t pid_ = -1;
  size_t lines_end_ = 0;
  std::optional<int> status_;
};

Outcome run(const std::string& command, std::string_view input = {}, Duration limit = patience);

// For a command that must succeed: its standard output, without the space around it. Throws otherwise.
std::string sh(const std::string& command, Duration limit = patience);

// A zombie is not alive.
bool alive(pid_t pid);

}  // namespace sidecard::test
