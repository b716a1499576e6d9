#include "mcp/stdio.h"

#include <array>
#include <csignal>

#include "mcp/lines.h"
#include "terminal/caller_stream.h"

namespace sidecard::mcp {
namespace {

// The protocol wants a prompt exit at the end of the input. This much lets a shell pipeline get its answers.
constexpr Duration time_for_last_answers = 2s;

class StdioTransport {
 public:
  explicit StdioTransport(std::shared_ptr<session::OwnSessions> sessions)
      : conversation_(std::make_shared<Account>(std::move(sessions)), ""),
        lines_(conversation_, [this](std::string line) { send(std::move(line)); }),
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
    if (count > 0) return lines_.receive({buffer.data(), static_cast<size_t>(count)});
    input_.watch(false);
    input_ended_ = true;
    last_answers_.fire_in(time_for_last_answers);
    lines_.receive("\n");
    flush();
  }

  void send(std::string line) {
    unsent_ = unsent_.empty() ? std::move(line) : std::move(unsent_) + line;
    flush();
  }

  void flush() {
    const ssize_t count = unsent_.empty() ? 0 : output_.write(std::string_view(unsent_).substr(sent_));
    if (count < 0 && errno == EPIPE) return end({});
    if (count < 0 && errno != EAGAIN) return end(fail_errno("cannot write to standard output"));
    if (count > 0) sent_ += count;
    if (sent_ == unsent_.size()) {
      std::string().swap(unsent_);
      sent_ = 0;
    }
    output_.watch(!unsent_.empty());
    // A client that does not read its answers may not ask without end.
    input_.watch(!input_ended_ && unsent_.size() <= control::max_message_size);
    if (input_ended_ && unsent_.empty() && conversation_.idle()) end({});
  }

  void end(Result<> outcome) {
    outcome_ = std::move(outcome);
    quit_loop();
  }

  Conversation conversation_;
  Lines lines_;
  terminal::CallerStream input_;
  terminal::CallerStream output_;
  bool input_ended_ = false;
  std::string unsent_;
  size_t sent_ = 0;
  Timer last_answers_;
  Result<> outcome_;
};

}  // namespace

Result<> serve_on_stdio(std::shared_ptr<session::OwnSessions> sessions) {
  std::signal(SIGPIPE, SIG_IGN);
  return StdioTransport(std::move(sessions)).serve();
}

}  // namespace sidecard::mcp
