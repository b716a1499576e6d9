#include "jobs/job_main.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <mutex>

#include "base/fd.h"

namespace sidecard::jobs {

Result<std::string> take_order() {
  prctl(PR_SET_NAME, "sidecard");
  prctl(PR_SET_DUMPABLE, 0);  // Keeps tokens out of core dumps.
  if (fcntl(report_descriptor, F_SETFD, FD_CLOEXEC) < 0) {
    return fail("this command is only for sidecard itself; use `sidecard warm`");
  }
  return read_all(Fd(order_descriptor).get(), size_t{256} << 20);
}

void report_to_parent(const Report& report) {
  static std::mutex mutex;
  const std::string line = encode(report);
  const std::lock_guard lock(mutex);
  if (!write_all(report_descriptor, line) || report.error) _exit(EXIT_FAILURE);
}

}  // namespace sidecard::jobs
