#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/loop.h"
#include "session/execution.h"
#include "session/sender.h"

namespace sidecard::session {

// Our ends of one kernel's descriptors, and the protocol that python/kernel.py speaks on them. The kernel
// runs foreign code, so whatever it sends may be nonsense, which is ignored.
class Kernel {
 public:
  // None of these may destroy the kernel.
  struct Events {
    std::function<void()> ready;
    std::function<void(std::string error)> failed;  // The tools could not be loaded.
    std::function<void()> started;                  // From now on SIGINT interrupts the code.
    std::function<void(int descriptor, std::string_view bytes)> output;
    std::function<void(ToolCall)> tool_call;
    std::function<void(ImagePart)> image;
    std::function<void(Artifact)> artifact;
    std::function<void(std::string part)> value;
    std::function<void(std::optional<std::string> error)> finished;  // After all of the code's output.
  };

  // Ignores SIGPIPE from then on.
  static Result<std::unique_ptr<Kernel>> open(const std::vector<std::string>& tools,
                                              const std::string& tools_directory, Events events);

  // The descriptors 0 to 4 of its process.
  std::vector<Fd> take_child_ends() { return std::move(child_ends_); }

  void execute(const Request& request) { send_request(request.options + '\n' + request.code); }
  // The interpreter then exits as at the end of a script.
  void close() { requests_.close_when_sent(); }
  // Delivers what the kernel sent before it ended.
  void drain();

 private:
  struct Source {
    Fd fd;
    IoWatch readable;
  };

  explicit Kernel(Events events) : events_(std::move(events)) {}
  void send_request(std::string_view bytes);
  Result<> add_requests();
  Result<> add_output(int descriptor);
  Result<> add_messages();
  size_t read_output(int descriptor);
  void drain_output();
  bool read_message();
  void deliver(const Json& message);

  Events events_;
  std::vector<Fd> child_ends_;
  Sender requests_;
  std::array<Source, 2> outputs_;
  Source messages_;
};

}  // namespace sidecard::session
