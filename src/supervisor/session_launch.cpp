#include "supervisor/session_launch.h"

#include <sys/stat.h>

#include <algorithm>
#include <climits>

#include "config/unit_names.h"
#include "environment/activation.h"
#include "host/child_variables.h"
#include "terminal/forwarder.h"

namespace sidecard::supervisor {
namespace {

// The highest there is: the OOM killer then takes any session before the largest sidecar.
constexpr int session_oom_score_adjust = 1000;

// A kernel's crash is known only once its subprocesses are gone too, so they get little time.
constexpr Duration kernel_stop_grace = 1s;

Result<std::vector<std::string>> requested_command(const control::Parameters& parameters) {
  auto command = parameters.required<std::vector<std::string>>("command");
  if (command.empty() || command.front().empty()) return fail("the command is empty");
  if (command.front().size() >= PATH_MAX) return fail("the program's name is longer than a path can be");
  const auto has_nul = [](const std::string& word) { return word.find('\0') != std::string::npos; };
  if (std::ranges::any_of(command, has_nul)) return fail("the command contains a NUL character");
  return command;
}

Result<std::vector<int>> checked_streams(const std::vector<Fd>& descriptors) {
  std::vector<int> numbers;
  for (const Fd& fd : descriptors) {
    struct stat status{};
    fstat(fd.get(), &status);
    if (!S_ISFIFO(status.st_mode) && !S_ISSOCK(status.st_mode) && !terminal::is_pty(fd.get())) {
      return fail("a session's descriptors must be pipes, sockets or ptys");
    }
    numbers.push_back(fd.get());
  }
  if (numbers.size() < 3 || numbers.size() > 5) return fail("a session needs three to five descriptors");
  return numbers;
}

config::Variables session_environment(const control::Parameters& parameters,
                                      const lifecycle::Deployment& deployment) {
  const host::Site& site = deployment.site;
  auto inherited = parameters.optional<config::Variables>("environment");
  inherited.erase("PATH");
  inherited.merge(host::inherited_variables(site.session_user));
  config::Variables variables = host::session_variables(inherited, site.session_user);
  const config::ServerSpec& spec = deployment.spec;
  host::add_server_variables(variables, spec, host::discovery_variables(spec, site));
  if (spec.environment && !deployment.environment.empty()) {
    environment::activate(variables, spec.environment->type, deployment.environment);
  }
  return variables;
}

}  // namespace

Result<host::Launch> session_launch(uint64_t id, const control::Call& call,
                                    const control::Parameters& parameters, const std::vector<Fd>& descriptors,
                                    const lifecycle::Deployment& deployment) {
  const config::ServerSpec& spec = deployment.spec;
  const host::Site& site = deployment.site;
  if (site.session_user.uid == 0 && !call.from_owner()) {
    return fail("permission denied: sessions of {} run as root, so only root may open one; set session_user",
                spec.name);
  }
  const bool is_kernel = parameters.optional<bool>("kernel");
  const auto directory = parameters.optional<std::string>("directory");
  const bool stays = directory.starts_with('/') && call.caller() == site.session_user.uid;
  std::vector<std::string> command = TRY(requested_command(parameters));
  host::Launch launch{
      .unit = config::scope_name(spec.name, fmt::format("session-{}", id)),
      .description = fmt::format("{} {} of {}, for uid {}", is_kernel ? "Kernel" : "Session", id, spec.name,
                                 call.caller()),
      .label = fmt::format("session-{}", id),
      .argv = std::move(command),
      .env = session_environment(parameters, deployment),
      .working_directory = stays ? directory : site.session_user.home,
      .account = site.session_user,
      .limits = {.memory_max = spec.sessions.memory_max},
      .oom_score_adjust = session_oom_score_adjust,
      .stop_grace = is_kernel ? std::min(spec.stop_grace, kernel_stop_grace) : spec.stop_grace,
  };
  terminal::attach_descriptors(launch, TRY(checked_streams(descriptors)), call.caller());
  return launch;
}

}  // namespace sidecard::supervisor
