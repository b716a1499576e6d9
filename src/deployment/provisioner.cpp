#include "deployment/provisioner.h"

#include "assets/survey.h"
#include "assets/tokens.h"
#include "base/log.h"
#include "environment/generations.h"
#include "environment/order.h"
#include "jobs/display.h"
#include "jobs/job.h"

namespace sidecard::deployment {
namespace {

constexpr jobs::Kind build_job{"build", "Environment", environment::build_command};
constexpr jobs::Kind fetch_job{"fetch", "Assets", assets::fetch_command};

// Looks at what is in place by reading alone, and starts a job only for what is left to do.
class JobProvisioner final : public Provisioner {
 public:
  JobProvisioner(host::Launcher& launcher, config::ServerSpec spec, host::Site site, Options options,
                 Events events)
      : launcher_(launcher),
        spec_(std::move(spec)),
        site_(std::move(site)),
        options_(options),
        done_(std::move(events.done)),
        display_(std::move(events.progress)),
        kick_off_([this] { begin(); }) {
    kick_off_.fire_in(0s);
  }

  void cancel() override { give_up({"stopped before the environment and the assets were ready", ECANCELED}); }

 private:
  void begin() {
    if (!error_) advance(plan());
    finish_if_idle();
  }

  // No job starts before every check that reading can make has passed.
  Result<> plan() {
    assets::Survey survey = TRY(assets::survey_assets(spec_.assets, site_, options_.verify));
    result_.asset_versions = std::move(survey.in_place);
    if (spec_.environment) TRY(provide_environment());
    if (survey.open.empty()) return {};
    assets::attach_tokens(survey.open);
    const assets::FetchOrder order{site_.cache_dir, std::move(survey.open),
                                   options_.warm || spec_.auto_provision, options_.verify};
    return start_job(fetch_job, encode(order), [this](jobs::Findings stamps) {
      result_.asset_versions.merge(stamps);
      return Result<>();
    });
  }

  Result<> provide_environment() {
    const environment::Generations generations(site_.build_dir);
    environment::FoundEnvironment found = TRY(generations.find(environment::recipe_of(*spec_.environment)));
    if (found.needs_build() && (options_.warm || spec_.environment->auto_build)) return start_build();
    if (found.state == environment::FoundEnvironment::State::missing) {
      return fail("there is no environment in {}, and auto_build is false; build it with `sidecard warm`",
                  site_.build_dir);
    }
    if (found.state == environment::FoundEnvironment::State::outdated) {
      log::warning("the environment is out of date, and auto_build is false; `sidecard warm` rebuilds it");
    }
    result_.environment = found.prefix;
    result_.lease = std::make_shared<Fd>(std::move(found.lease));
    if (builds_ > 0 || generations.unused().empty()) return {};
    return start_job(build_job, encode(environment::BuildOrder{{}, site_.build_dir, true}),
                     [](const jobs::Findings&) { return Result<>(); });
  }

  // The link is read again after the build, so that the lease is on what it points to.
  Result<> start_build() {
    constexpr int most_builds = 3;
    if (++builds_ > most_builds) {
      return fail("another configuration keeps rebuilding {}; give each its own build_dir", site_.build_dir);
    }
    return start_job(build_job, encode(environment::BuildOrder{*spec_.environment, site_.build_dir}),
                     [this](const jobs::Findings&) { return provide_environment(); });
  }

  Result<> start_job(const jobs::Kind& kind, std::string_view order,
                     std::function<Result<>(jobs::Findings)> then) {
    host::Launch launch = jobs::job_launch(kind, spec_, site_);
    launch.limits = options_.limits;
    const std::string& label = launch.label;
    jobs::Job::Events events{
        .progress = [this, label](const jobs::Report& report) { display_.update(label, report); },
        .ended =
            [this, label, then = std::move(then)](Result<jobs::Findings> result) {
              jobs_.erase(label);
              display_.remove(label);
              if (!error_) advance(result ? then(std::move(*result)) : Failed(result.error()));
              finish_if_idle();
            },
    };
    jobs_.emplace(label, TRY(jobs::Job::start(launcher_, launch, order, std::move(events))));
    return {};
  }

  void advance(const Result<>& step) {
    if (!step) give_up(step.error());
  }

  // The first error sticks.
  void give_up(Error error) {
    if (error_) return;
    error_ = std::move(error);
    for (const auto& [label, job] : jobs_) job->stop();
  }

  void finish_if_idle() {
    if (!jobs_.empty()) return;
    std::exchange(done_, nullptr)(error_ ? Result<Provisioned>(Failed(*error_)) : std::move(result_));
  }

  host::Launcher& launcher_;
  config::ServerSpec spec_;
  host::Site site_;
  Options options_;
  std::function<void(Result<Provisioned>)> done_;
  jobs::Display display_;
  Timer kick_off_;
  std::map<std::string, std::unique_ptr<jobs::Job>> jobs_;
  int builds_ = 0;
  Provisioned result_;
  std::optional<Error> error_;
};

}  // namespace

std::unique_ptr<Provisioner> Provisioner::start(host::Launcher& launcher, const config::ServerSpec& spec,
                                                const host::Site& site, Options options, Events events) {
  return std::make_unique<JobProvisioner>(launcher, spec, site, options, std::move(events));
}

}  // namespace sidecard::deployment
