#include "host/network_filter.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>

#include "base/fd.h"

namespace sidecard::host {

Result<unsigned> count_network_filters(const std::string& cgroup) {
  const Fd folder(open(cgroup.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  bpf_attr request;
  std::memset(&request, 0, sizeof request);  // The kernel checks the whole union.
  request.query.target_fd = folder.get();
  request.query.attach_type = BPF_CGROUP_INET_EGRESS;
  if (!folder || syscall(SYS_bpf, BPF_PROG_QUERY, &request, sizeof request) < 0)
    return fail_errno("cannot ask for the BPF programs of {}", cgroup);
  return request.query.prog_cnt;
}

}  // namespace sidecard::host
