#include "supervisor/supervise.h"

#include "base/log.h"
#include "supervisor/supervisor.h"

namespace sidecard::supervisor {

namespace {

Result<int> run_server(Result<config::ServerSpec> loaded, const Options& options) {
  config::ServerSpec spec = TRY(std::move(loaded));
  log::add_field("SIDECARD_SERVER", spec.name);
  deployment::Deployment plan = TRY(deployment::plan(std::move(spec), options.command, nullptr));
  const std::string name = plan.spec.name;

  Supervisor::Resources resources;
  resources.runtime_dir = TRY(control::RuntimeDir::claim(name));
  TRY(host::create_homes(plan.site));
  resources.launcher = TRY(host::Launcher::open({name, "supervisor", options.no_systemd}));
  resources.control = TRY(control::Server::listen(resources.runtime_dir->socket()));

  const host::Site& site = plan.site;
  log::info(site.user.uid == site.session_user.uid
                ? fmt::format("starting {} as {}", name, site.user.name)
                : fmt::format("starting {} as {}, with sessions as {}", name, site.user.name,
                              site.session_user.name));
  return Supervisor(std::move(plan), options, std::move(resources)).run();
}

}  // namespace

Result<int> supervise(Result<config::ServerSpec> loaded, const Options& options) {
  auto status = run_server(std::move(loaded), options);
  notify_last_status(status ? "stopped" : status.error().message);
  return status;
}

}  // namespace sidecard::supervisor
