#include "session/mcp_stdio.h"

#include <array>
#include <csignal>

#include "base/json.h"
#include "control/framing.h"
#include "host/caller_stream.h"
#include "session/mcp_server.h"

namespace sidecard::session {
namespace {

// The protocol wants a prompt exit at the end of the input. This much lets a shell pipeline get its answers.
constexpr Duration time_for_last_answers = 2s;

class StdioTransport {
 public:
  StdioTransport(const Offer& offer, Runner& runner)
      : server_(offer, runner, [this](const Json& message) { send(message); }),
        input_(STDIN_FILENO, [this] { read(); }),
        output_(STDOUT_FILENO, [this] { flush(); }),
        last_answers_([this] { end({}); }) {}

  Result<> serve() {
    input_.watch(true);
    run_loop();
    return outcome_;
  }

 private:
  void read() {
    std::array<char, 65536> buffer;
    const ssize_t count = input_.read(buffer);
    if (count < 0 && errno == EAGAIN) return;
    if (count > 0) return take({buffer.data(), static_cast<size_t>(count)});
    input_.watch(false);
    input_ended_ = true;
    last_answers_.fire_in(time_for_last_answers);
    take("\n");
    flush();
  }

  void take(std::string_view bytes) {
    while (!bytes.empty()) {
      const size_t line_break = bytes.find('\n');
      const bool ends_line = line_break != std::string_view::npos;
      take_part_of_line(bytes.substr(0, line_break));
      if (ends_line) end_line();
      bytes.remove_prefix(ends_line ? line_break + 1 : bytes.size());
    }
  }

  void take_part_of_line(std::string_view part) {
    if (too_long_) return;
    has_text_ = has_text_ || part.find_first_not_of(" \t\r") != std::string_view::npos;
    const Result<> appended = line_.append(part);
    too_long_ = !appended;
    if (too_long_) server_.receive(Failed(appended.error()));
  }

  void end_line() {
    if (has_text_ && !too_long_ && line_.append("\n")) server_.receive(line_.take());
    line_ = control::Framing('\n');
    has_text_ = too_long_ = false;
  }

  void send(const Json& message) {
    unsent_ += to_text(message);
    unsent_ += '\n';
    flush();
  }

  void flush() {
    const ssize_t count = unsent_.empty() ? 0 : output_.write(std::string_view(unsent_).substr(sent_));
    if (count < 0 && errno == EPIPE) return end({});
    if (count < 0 && errno != EAGAIN) return end(fail_errno("cannot write to standard output"));
    if (count > 0) sent_ += count;
    if (sent_ == unsent_.size()) {
      unsent_ = std::string();
      sent_ = 0;
    }
    output_.watch(!unsent_.empty());
    // A client that does not read its answers may not ask without end.
    input_.watch(!input_ended_ && unsent_.size() <= control::max_message_size);
    if (input_ended_ && unsent_.empty() && server_.idle()) end({});
  }

  void end(Result<> outcome) {
    outcome_ = std::move(outcome);
    quit_loop();
  }

  McpServer server_;
  host::CallerStream input_;
  host::CallerStream output_;
  control::Framing line_{'\n'};
  bool has_text_ = false;
  bool too_long_ = false;
  bool input_ended_ = false;
  std::string unsent_;
  size_t sent_ = 0;
  Timer last_answers_;
  Result<> outcome_;
};

}  // namespace

Result<> serve_mcp_on_stdio(const Offer& offer, Runner& runner) {
  std::signal(SIGPIPE, SIG_IGN);
  return StdioTransport(offer, runner).serve();
}

}  // namespace sidecard::session
