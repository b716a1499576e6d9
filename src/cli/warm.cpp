#include <unistd.h>
#include <csignal>

#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "cli/command.h"
#include "deployment/provisioner.h"
#include "host/backend.h"

namespace sidecard::cli {
namespace {

struct WarmOptions {
  std::string server;
  bool verify = false;
  bool no_systemd = false;
};

std::string warm_summary(const config::ServerSpec& spec, const host::Site& site) {
  std::vector<std::string> parts;
  if (spec.environment) parts.push_back("the environment in " + site.build_dir);
  if (!spec.assets.empty()) parts.push_back(counted(spec.assets.size(), "asset") + " in " + site.cache_dir);
  if (parts.empty()) return spec.name + " has no environment to build and no assets to fetch";
  return fmt::format("{} is warm: {}", spec.name, join(parts, " and "));
}

// The slice's limit is a running supervisor's to set: the file may hold a new one that is too small for
// its sidecars. So each job gets the limit for itself. Without systemd, as in the build of an image,
// the limit is for the host that will run the server.
config::Limits job_limits(const config::ServerSpec& spec, const host::Backend& backend) {
  return backend.has_units() ? config::Limits{.memory_max = spec.memory_max} : config::Limits{};
}

Result<int> warm_server(const WarmOptions& options) {
  const config::ServerSpec spec = TRY(load_server(options.server));
  const host::Site site = TRY(host::resolve_site(spec));
  TRY(host::create_homes(site));
  const auto launcher =
      TRY(host::Launcher::open({spec.name, fmt::format("warm-{}", getpid()), options.no_systemd}));
  const config::Limits limits = job_limits(spec, launcher->backend());
  TRY(launcher->backend().check(limits));

  Result<deployment::Provisioned> outcome;
  const auto done = [&](Result<deployment::Provisioned> result) {
    outcome = std::move(result);
    quit_loop();
  };
  const auto provisioner = deployment::Provisioner::start(
      *launcher, spec, site, {.warm = true, .verify = options.verify, .limits = limits}, {.done = done});
  int stopped_by = 0;
  std::vector<SignalWatch> signals;
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    signals.emplace_back(number, [&, number](const signalfd_siginfo&) {
      stopped_by = number;
      provisioner->cancel();
    });
  }
  run_loop();

  if (!outcome && outcome.error().code == ECANCELED) {
    log::info(outcome.error().message);
    return host::Outcome{.signal = stopped_by}.shell_status();
  }
  TRY(std::move(outcome));
  log::info(warm_summary(spec, site));
  return EXIT_SUCCESS;
}

Command warm_command() {
  const auto options = std::make_shared<WarmOptions>();
  return {.name = "warm",
          .summary = "Build the environment and fetch the assets, and start no sidecar",
          .arguments = {server_argument(options->server),
                        {"--verify", "Hash the assets that are in place again", &options->verify},
                        {"--no-systemd", "Use plain process groups instead of scopes", &options->no_systemd}},
          .run = [options] { return warm_server(*options); }};
}

const Registration warm_registration(30, warm_command);

}  // namespace
}  // namespace sidecard::cli
