#include "provision/job_main.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <mutex>

#include "base/fd.h"
#include "provision/build.h"
#include "provision/fetch.h"

namespace sidecard::provision {
namespace {

Result<std::string> take_order(const char* command) {
  prctl(PR_SET_NAME, "sidecard");
  prctl(PR_SET_DUMPABLE, 0);  // Keeps tokens out of core dumps.
  if (fcntl(report_descriptor, F_SETFD, FD_CLOEXEC) < 0) {
    return fail("{} is only for sidecard itself; use `sidecard warm`", command);
  }
  return read_all(Fd(order_descriptor).get(), size_t{256} << 20);
}

// A job ends with its first error, without waiting for its other threads, and when nobody listens.
void report_to_parent(const Report& report) {
  static std::mutex mutex;
  const std::string line = encode(report);
  const std::lock_guard lock(mutex);
  if (!write_all(report_descriptor, line) || report.error) _exit(EXIT_FAILURE);
}

}  // namespace

Result<int> build_job_main() {
  const std::string order = TRY(take_order(build_command));
  build_environment(TRY(decode_build_order(order)), report_to_parent);
  return EXIT_SUCCESS;
}

Result<int> fetch_job_main() {
  const std::string order = TRY(take_order(fetch_command));
  fetch_assets(TRY(decode_fetch_order(order)), report_to_parent);
  return EXIT_SUCCESS;
}

}  // namespace sidecard::provision
