#include "assets/fetch.h"
#include "cli/command.h"
#include "environment/build.h"
#include "jobs/job_main.h"

// sidecard runs these in child processes, as the server's user.
namespace sidecard::cli {
namespace {

template <auto Decode, auto Work>
Result<int> run_job() {
  const std::string order = TRY(jobs::take_order());
  Work(TRY(Decode(order)), jobs::report_to_parent);
  return EXIT_SUCCESS;
}

const Registration build_job_registration(1000, [] {
  return Command{.name = environment::build_command,
                 .run = run_job<environment::decode_order, environment::build_environment>};
});

const Registration fetch_job_registration(1000, [] {
  return Command{.name = assets::fetch_command, .run = run_job<assets::decode_order, assets::fetch_assets>};
});

}  // namespace
}  // namespace sidecard::cli
