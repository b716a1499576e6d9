#include <sys/ioctl.h>
#include <unistd.h>

#include <memory>
#include <set>
#include <thread>

#include "base/json.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/remote.h"
#include "cli/status_text.h"
#include "config/locate.h"
#include "control/runtime_dir.h"

namespace sidecard::cli {
namespace {

constexpr int not_running_status = 3;  // As with systemctl.

struct StatusOptions {
  std::string server;
  bool json = false;
  bool watch = false;
};

Json status_or_absence(const std::string& name) {
  auto status = call_supervisor(name, "Status", {}, Patience::brief);
  if (status) return std::move(*status);
  return {{"name", name},
          {"state", status.error().code == ENOENT ? "stopped" : "unknown"},
          {"summary", status.error().message},
          {"slice", nullptr},
          {"memory_bytes", 0},
          {"sidecars", Json::array()},
          {"sessions", Json::array()}};
}

Result<Json> gather_statuses(const StatusOptions& options) {
  if (!options.server.empty()) {
    Json status = status_or_absence(TRY(server_name(options.server)));
    if (status["state"] == "unknown" && !options.watch)
      return fail("{}", status["summary"].get<std::string>());
    return Json::array({std::move(status)});
  }
  std::set<std::string> names;
  for (const auto& name : control::servers_with_runtime_dir()) names.insert(name);
  for (const auto& stem : config::configured_servers()) names.insert(server_name(stem).value_or(stem));
  Json statuses = Json::array();
  for (const auto& name : names) statuses.push_back(status_or_absence(name));
  return statuses;
}

std::string render_statuses(const Json& statuses, const StatusOptions& options) {
  if (options.json)
    return to_text(options.server.empty() ? statuses : statuses.front(), options.watch ? -1 : 2) + "\n";
  if (statuses.empty()) return "No server is configured or running. See sidecard.toml(5).\n";
  const bool colour = isatty(STDOUT_FILENO) != 0 && !environment_variable("NO_COLOR") &&
                      environment_variable("TERM") != "dumb";
  std::vector<std::string> texts;
  for (const Json& status : statuses) texts.push_back(status_text(status, colour));
  return join(texts, "\n");
}

// Overwrites the screen in place, which does not flicker as clearing it would.
std::string as_frame(std::string_view text, size_t rows) {
  std::string frame = "\x1b[?7l\x1b[H";
  for (size_t end = text.find('\n'); end != std::string_view::npos && rows > 1;
       end = text.find('\n'), --rows) {
    frame.append(text.substr(0, end)).append("\x1b[K\n");
    text.remove_prefix(end + 1);
  }
  return frame + "\x1b[J\x1b[?7h";
}

Result<int> watch_statuses(const StatusOptions& options) {
  while (true) {
    const std::string text = render_statuses(TRY(gather_statuses(options)), options);
    winsize screen{};
    const bool redraws = !options.json && ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen) == 0;
    fmt::print("{}", redraws ? as_frame(text, screen.ws_row > 0 ? screen.ws_row : SIZE_MAX)
                             : text + (options.json ? "" : "\n"));
    if (std::fflush(stdout) != 0) return fail_errno("cannot write to standard output");
    std::this_thread::sleep_for(1s);
  }
}

Result<int> show_statuses(const StatusOptions& options) {
  if (options.watch) return watch_statuses(options);
  const Json statuses = TRY(gather_statuses(options));
  fmt::print("{}", render_statuses(statuses, options));
  int worst = 0;
  for (const Json& status : statuses) {
    if (status["state"] != "ready")
      worst = std::max(worst, status["state"] == "stopped" ? not_running_status : 1);
  }
  return worst;
}

Command status_command() {
  auto options = std::make_shared<StatusOptions>();
  return {.name = "status",
          .summary = "Show how servers are doing; exits 0 only when all is well",
          .arguments = {{"SERVER", "A server's name, or the path of its configuration; default: every server",
                         &options->server},
                        {"--json", "Print JSON", &options->json},
                        {"--watch", "Refresh every second", &options->watch}},
          .run = [options] { return show_statuses(*options); }};
}

const Registration status_registration(30, status_command);

}  // namespace
}  // namespace sidecard::cli
