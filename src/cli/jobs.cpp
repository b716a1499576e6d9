#include "cli/command.h"
#include "provision/job_main.h"

// The provisioner runs these in child processes, as the server's user.
namespace sidecard::cli {
namespace {

const Registration build_job_registration(1000, [] {
  return Command{.name = provision::build_command, .run = provision::build_job_main};
});

const Registration fetch_job_registration(1000, [] {
  return Command{.name = provision::fetch_command, .run = provision::fetch_job_main};
});

}  // namespace
}  // namespace sidecard::cli
