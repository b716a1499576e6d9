#include <algorithm>
#include <functional>
#include <utility>

#include "lifecycle/machine.h"

namespace sidecard::lifecycle {
namespace {

bool collide(const Service& one, const Service& other) {
  return one.spec().endpoint == other.spec().endpoint || one.spec().url_env_var == other.spec().url_env_var;
}

}  // namespace

void Machine::on(const event::Reload& reload) {
  if (phase_ != Phase::running || reload_) {
    effects_.emplace_back(
        effect::Answer{reload.request, {{"", "the server is starting, stopping or reloading"}}});
    return;
  }
  reload_ = {reload.request};
  std::vector<Service> previous = std::exchange(services_, {});
  std::vector<bool> kept(previous.size());
  for (auto& definition : definitions_of(reload.deployment)) {
    if (const auto old = index_.find(definition.spec.name); old != index_.end()) {
      kept[old->second] = true;
      redefine(services_.emplace_back(std::move(previous[old->second])), std::move(definition));
    } else {
      reload_->changes.push_back("added " + definition.spec.name);
      const bool starts = !definition.is_on_demand();
      services_.push_back({.definition = std::move(definition), .reloading = starts, .is_new = starts});
    }
  }
  for (size_t index = 0; index < previous.size(); ++index) {
    if (kept[index]) continue;
    Service& service = services_.emplace_back(std::move(previous[index]));
    service.wanted_before_removal = std::exchange(service.wanted, Service::Wanted::removed);
    reload_->changes.push_back("removed " + service.name());
  }
  link_services();
}

void Machine::redefine(Service& service, Definition definition) {
  if (definition.is_hosted() && options_.pins_hosted) return;
  const bool restarts = needs_restart(service.definition, definition);
  const bool differs = restarts || service.spec() != definition.spec;
  const bool was_wanted = service.is_wanted();
  Definition old = std::exchange(service.definition, std::move(definition));
  if (!old.is_on_demand())
    service.demanded = service.wanted == Service::Wanted::up;  // It idles out in its own time.
  if (restarts) {
    service.forgive();
    for (Run& run : service.runs) run.outdated = true;
  }
  service.reloading = service.is_wanted() && (restarts || !was_wanted);
  if (service.reloading) service.fallback = std::move(old);
  if (differs) reload_->changes.push_back((service.reloading ? "restarted " : "updated ") + service.name());
}

// Takes the service out of the reload. Returns whether there was anything to go back to.
bool Machine::roll_back(Service& service, const Problem& problem) {
  service.reloading = false;
  if (std::ranges::count(reload_->problems, service.name(), &Problem::service) == 0)
    reload_->problems.push_back(problem);
  if (std::exchange(service.is_new, false)) {
    service.wanted = Service::Wanted::removed;
    undo_rename(service);
    republish_urls();
    return true;
  }
  if (!service.fallback) return false;
  links_are_stale_ = links_are_stale_ || service.spec().after != service.fallback->spec.after;
  service.definition = *std::exchange(service.fallback, std::nullopt);
  for (Run& run : service.runs) {
    if (run.stage <= Run::Stage::serving) run.outdated = needs_restart(run.definition, service.definition);
  }
  return true;
}

// A sidecar that was removed in favour of one with its port or its variable has only changed its name.
void Machine::undo_rename(const Service& successor) {
  for (Service& old : services_) {
    const auto has_its_place = [&old](const Service& other) {
      return other.wanted != Service::Wanted::removed && collide(old, other);
    };
    if (!old.wanted_before_removal || !collide(old, successor) ||
        std::ranges::any_of(services_, has_its_place))
      continue;
    old.wanted = *std::exchange(old.wanted_before_removal, std::nullopt);
    old.reloading = old.is_wanted();
    wake_at(now_);
  }
}

// What starts from now on learns the URLs of the sidecars that there are, not of those that the file names.
void Machine::republish_urls() {
  std::vector<config::SidecarSpec> sidecars;
  for (const Service& service : services_) {
    if (service.wanted != Service::Wanted::removed && !service.definition.is_hosted())
      sidecars.push_back(service.spec());
  }
  std::map<DeploymentPtr, std::shared_ptr<Deployment>> amended;
  for (Service& service : services_) {
    auto& deployment = amended[service.definition.deployment];
    if (!deployment) {
      deployment = std::make_shared<Deployment>(*service.definition.deployment);
      deployment->spec.sidecars = sidecars;
    }
    service.definition.deployment = deployment;
  }
}

void Machine::finish_reload() {
  if (!reload_) return;
  for (Service& service : services_) {
    if (service.reloading && !service.is_current() && service.is_wanted()) continue;
    service.reloading = service.is_new = false;
    service.fallback.reset();
  }
  const auto is_removed = [](const Service& service) { return service.wanted == Service::Wanted::removed; };
  // Until the new ones are up, it is not known whether the removed ones have to come back.
  if (std::ranges::any_of(services_, &Service::is_new)) return;
  if (std::erase_if(services_, [&](const Service& service) {
        return is_removed(service) && service.runs.empty();
      }) > 0) {
    link_services();
    wake_at(now_);  // Others may have waited for it.
  }
  if (std::ranges::any_of(services_,
                          [&](const Service& service) { return service.reloading || is_removed(service); }))
    return;
  effects_.emplace_back(
      effect::Answer{reload_->request, std::move(reload_->problems), std::move(reload_->changes)});
  reload_.reset();
}

// A rollback can mix two files' `after` lists into a cycle. The edge that would close one is left out.
void Machine::link_services() {
  links_are_stale_ = false;
  index_.clear();
  start_order_.clear();
  for (size_t index = 0; index < services_.size(); ++index) index_[services_[index].name()] = index;

  enum class Visit { none, open, done };
  std::vector<Visit> visits(services_.size(), Visit::none);
  const std::function<void(size_t)> visit = [&](size_t index) {
    if (visits[index] != Visit::none) return;
    visits[index] = Visit::open;
    Service& service = services_[index];
    service.dependencies.clear();
    for (const auto& name : service.spec().after) {
      const auto dependency = index_.find(name);
      if (dependency == index_.end() || visits[dependency->second] == Visit::open) continue;
      visit(dependency->second);
      service.dependencies.push_back(dependency->second);
    }
    visits[index] = Visit::done;
    start_order_.push_back(index);
  };
  for (size_t index = 0; index < services_.size(); ++index) visit(index);
}

}  // namespace sidecard::lifecycle
