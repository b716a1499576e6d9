#include "base/log.h"
#include "base/text.h"
#include "config/load.h"
#include "supervisor/supervisor.h"

namespace sidecard::supervisor {

using DeploymentResult = Result<lifecycle::DeploymentPtr>;

Result<> Supervisor::boot() {
  TRY(check_limits(plan_.spec, backend_));
  TRY(open_ports(plan_));
  resources_.control->set_access_group(plan_.site.access_group);
  const auto start = [this](const DeploymentResult& deployment) {
    if (!deployment) return abort_start(deployment.error());
    deployment_ = *deployment;
    post(lifecycle::event::Provisioned{deployment_});
  };
  // The limit comes first, since it binds the provisioning jobs too.
  backend_.limit_server(plan_.spec.memory_max, resources_.runtime_dir->limit_marker(),
                        [this, start](const Result<>& limited) {
                          if (!limited) return abort_start(limited.error());
                          if (stop_signal_ == 0) provision(plan_, start);
                        });
  backend_.describe_server(plan_.spec.description);
  return {};
}

Result<> Supervisor::open_ports(const Plan& plan) {
  TRY(doors_.open(plan.spec));
  const auto& port = plan.spec.metrics_port;
  if (!port || metrics_.contains(*port)) return {};
  auto listener =
      control::MetricsListener::listen(*port, [this](auto callback) { status_.fetch(std::move(callback)); });
  if (!listener)
    return Failed(explain_listen_error(listener.error(), {.port = *port}).within("metrics_port"));
  metrics_.emplace(*port, std::move(*listener));
  return {};
}

void Supervisor::provision(const Plan& plan, Prepared done) {
  const auto finished = [this, spec = plan.spec, site = plan.site,
                         done = std::move(done)](Result<deployment::Provisioned> provisioned) {
    if (provisioned) provisioned->lease = tidier_.watch(std::move(provisioned->lease), spec, site);
    // Later, because the provisioner owns this function.
    defer([this, spec, site, done, provisioned = std::move(provisioned)] {
      provisioner_.reset();
      report_sessions_and_jobs();
      status_line_.set_progress("");
      if (!provisioned) return done(Failed(provisioned.error()));
      done(std::make_shared<const lifecycle::Deployment>(spec, site, provisioned->environment,
                                                         provisioned->lease, provisioned->asset_versions));
    });
  };
  provisioner_ = deployment::Provisioner::start(
      *resources_.launcher, plan.spec, plan.site, {},
      {[this](const std::string& line) { status_line_.set_progress(line); }, finished});
  report_sessions_and_jobs();
}

void Supervisor::reload(Reply reply) {
  if (reloading_ || machine_.phase() != lifecycle::Phase::running) {
    const auto refusal = fail("cannot reload while the server is {}; try again when it is done",
                              reloading_ ? "reloading" : (announced_ ? "stopping" : "starting"));
    log::warning(refusal.value().message);
    return reply(refusal);
  }
  reloading_ = true;
  notifier_.reloading();
  const auto finish = [this, reply = std::move(reply)](const Result<std::vector<std::string>>& changes) {
    reloading_ = false;
    adopt_running_definitions();
    notifier_.ready();
    if (!changes) {
      const Error error = changes.error().within("the reload failed");
      log::error(error.message);
      return reply(Failed(error));
    }
    log::info(changes->empty() ? "reloaded; no sidecar changed" : "reloaded: " + join(*changes, ", "));
    reply(changes);
  };
  const Result<Plan> plan = plan_reload();
  if (!plan) return finish(Failed(plan.error()));
  provision(*plan, [this, plan = *plan, finish](const DeploymentResult& deployment) {
    deployment ? commit_reload(plan, *deployment, finish) : finish(Failed(deployment.error()));
  });
}

Result<Plan> Supervisor::plan_reload() {
  config::ServerSpec spec = TRY(config::load(plan_.spec.file));
  Plan plan = TRY(make_plan(std::move(spec), options_.command, &plan_));
  TRY(check_limits(plan.spec, backend_));
  TRY(open_ports(plan));
  return plan;
}

void Supervisor::commit_reload(const Plan& plan, const lifecycle::DeploymentPtr& deployment,
                               const Reply& reply) {
  if (machine_.phase() != lifecycle::Phase::running) return reply(fail("the server is stopping"));
  backend_.limit_server(
      plan.spec.memory_max, resources_.runtime_dir->limit_marker(), [=, this](const Result<>& limited) {
        if (!limited) return reply(Failed(limited.error()));
        if (plan.spec.description != plan_.spec.description) backend_.describe_server(plan.spec.description);
        plan_ = plan;
        deployment_ = deployment;
        resources_.control->set_access_group(plan_.site.access_group);
        post(lifecycle::event::Reload{await_answer(reply), deployment});
        post(lifecycle::event::Traffic{});  // Callers may wait at a new sidecar's port already.
      });
}

// After a rollback, what runs is not what the file says. Sessions and the next reload go by what runs.
void Supervisor::adopt_running_definitions() {
  plan_.spec.sidecars.clear();
  for (const auto& service : machine_.services()) {
    if (!service.definition.is_hosted()) plan_.spec.sidecars.push_back(service.spec());
  }
  auto adopted = std::make_shared<lifecycle::Deployment>(*deployment_);
  adopted->spec = plan_.spec;
  deployment_ = adopted;
  doors_.close_all_but(plan_.spec);
  std::erase_if(metrics_, [this](const auto& entry) { return entry.first != plan_.spec.metrics_port; });
  for (auto& [run, instance] : fleet_.all()) instance.reschedule_probes();
  if (machine_.phase() == lifecycle::Phase::running) sessions_->admit(deployment_);
}

}  // namespace sidecard::supervisor
