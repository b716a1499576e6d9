#include <unistd.h>

#include <csignal>

#include "base/files.h"
#include "base/json.h"
#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "cli/session_command.h"
#include "control/framing.h"

namespace sidecard::cli {
namespace {

struct EvalOptions {
  std::string server;
  std::optional<std::string> session;
  std::optional<std::string> file;
  std::optional<std::string> code;
  std::optional<double> timeout;
  bool json = false;
};

Result<std::string> read_code(const EvalOptions& options) {
  if (options.code) return *options.code;
  constexpr size_t limit = control::max_message_size;
  Result<std::string> code =
      options.file && *options.file != "-" ? read_file(*options.file, limit) : read_all(STDIN_FILENO, limit);
  if (!code && code.error().code == EFBIG)
    return fail("the code is larger than the limit of {}", format_bytes(limit));
  if (!code && code.error().code == ENOENT) return fail("{}; for code, use -c", code.error().message);
  return code;
}

// What a kernel printed must not drive the caller's terminal.
Result<> show_output(int fd, const std::string& text) {
  return write_all(fd, isatty(fd) == 1 ? printable_lines(text) : text);
}

Result<> show_execution(const session::Execution& execution, bool json) {
  if (json) {
    const bool only_ascii = isatty(STDOUT_FILENO) == 1;
    return write_all(STDOUT_FILENO,
                     as_json(execution).dump(-1, ' ', only_ascii, Json::error_handler_t::replace) + "\n");
  }
  const Result<> shown = show_output(STDOUT_FILENO, execution.out);
  TRY(show_output(STDERR_FILENO, execution.err));
  for (const session::Image& image : execution.images) log::info("image: " + image.path);
  if (execution.error && !execution.error_is_printed) log::error(*execution.error);
  return shown;
}

struct Evaluation {
  std::optional<session::Execution> execution;
  int interrupts = 0;
};

// The first Ctrl-C interrupts the code and gets its output. The second does not wait for that.
Evaluation await_execution(session::OwnSessions& sessions, session::Request request) {
  Evaluation evaluation;
  const auto submit = [&]() -> Result<std::unique_ptr<session::Submission>> {
    const std::string id = TRY(sessions.default_id()).value_or("");
    return sessions.submit(id, session::OwnSessions::Entry::first, std::move(request),
                           [&](session::Execution execution) {
                             evaluation.execution = std::move(execution);
                             quit_loop();
                           });
  };
  const Result<std::unique_ptr<session::Submission>> submission = submit();
  if (!submission) return {.execution = session::Execution{.error = submission.error().message}};
  const auto interrupt = [&](const signalfd_siginfo&) {
    ++evaluation.interrupts == 1 ? (*submission)->cancel() : quit_loop();
  };
  const SignalWatch watch = is_ignored(SIGINT) ? SignalWatch() : SignalWatch(SIGINT, interrupt);
  run_loop();
  unblock_signals();
  return evaluation;
}

Result<int> evaluate(const EvalOptions& options) {
  if (options.code && options.file) return refuse_command_line("give either -c CODE or FILE, not both");
  if (options.timeout && !(*options.timeout > 0)) {
    return refuse_command_line("--timeout must be a positive number of seconds");
  }
  std::string code = TRY(read_code(options));  // While we may still be root.
  const auto sessions = TRY(reach_sessions(options.server, options.session));
  auto [execution, interrupts] =
      await_execution(*sessions, {.code = std::move(code), .timeout_s = options.timeout});
  if (!execution) return die_of_interrupt();

  const int status = execution->error ? EXIT_FAILURE : EXIT_SUCCESS;
  const Result<> shown = show_execution(*execution, options.json);
  tell_kept_folder(sessions->close());
  if (!shown) return shown.error().code == EPIPE ? Result<int>(128 + SIGPIPE) : Failed(shown.error());
  return interrupts > 0 ? die_of_interrupt() : status;
}

const Registration eval_command(61, [] {
  const auto options = std::make_shared<EvalOptions>();
  return Command{
      .name = "eval",
      .summary = "Run Python code in a kernel",
      .arguments = {server_argument(options->server),
                    {"FILE", "The code; standard input by default", &options->file},
                    {"-c,--code", "The code itself", &options->code},
                    session_argument(options->session),
                    {"--json", "Print the result as JSON", &options->json},
                    {"--timeout", "Seconds until it is interrupted, up to max_timeout", &options->timeout}},
      .run = [options] { return evaluate(*options); }};
});

}  // namespace
}  // namespace sidecard::cli
