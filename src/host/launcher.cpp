#include "host/launcher.h"

#include <systemd/sd-daemon.h>
#include <unistd.h>

#include <csignal>

#include "base/log.h"
#include "base/text.h"
#include "config/unit_names.h"
#include "host/backend.h"
#include "host/enclosed_child.h"
#include "host/fork.h"

namespace sidecard::host {

Result<std::unique_ptr<Launcher>> Launcher::open(const Options& options) {
  raise_descriptor_limit();
  std::signal(SIGCHLD, SIG_DFL);  // If our parent ignored it, exit statuses would be thrown away.
  std::signal(SIGPIPE, SIG_IGN);
  if (options.no_systemd || sd_booted() <= 0) {
    log::info("running without systemd: no limits, and no clean-up if this process is killed");
    return std::make_unique<Launcher>(options.server, open_plain_backend());
  }
  auto backend = TRY(open_systemd_backend(options.server, config::scope_name(options.server, options.owner)));
  return std::make_unique<Launcher>(options.server, std::move(backend));
}

Launcher::Launcher(std::string server, std::unique_ptr<Backend> backend)
    : server_(std::move(server)), backend_(std::move(backend)) {}

Launcher::~Launcher() = default;

std::unique_ptr<Child> Launcher::spawn(const Launch& launch, Child::Events events) {
  return enclose(launch, std::move(events), std::nullopt);
}

std::unique_ptr<Child> Launcher::adopt(Fork fork, const Launch& launch, Child::Events events) {
  return enclose(launch, std::move(events), std::move(fork));
}

std::unique_ptr<Child> Launcher::enclose(const Launch& launch, Child::Events events,
                                         std::optional<Fork> fork) {
  if (backend_->has_units())
    return std::make_unique<EnclosedChild>(*backend_, server_, launch, std::move(events), std::move(fork));
  Launch marked = launch;
  // Always of one length, so that a forked kernel can write its own over its template's.
  marked.env[group_variable] = fmt::format("{:016x}", ++spawned_);
  return std::make_unique<EnclosedChild>(*backend_, server_, marked, std::move(events), std::move(fork));
}

bool under_unit() {
  return environment_variable("SYSTEMD_EXEC_PID") == std::to_string(getpid());
}

}  // namespace sidecard::host
