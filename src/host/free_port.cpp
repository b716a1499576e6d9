#include "host/free_port.h"

#include <sys/socket.h>

#include <random>

#include "base/endpoint.h"
#include "base/fd.h"
#include "base/text.h"
#include "host/kernel_files.h"

namespace sidecard::host {

Result<uint16_t> pick_free_port(const std::string& host, const std::set<uint16_t>& taken) {
  constexpr unsigned lowest = 10000;  // Below this, most numbers are some service's default.
  constexpr unsigned count = 65536 - lowest;
  const std::string range = read_kernel_file("/proc/sys/net/ipv4/ip_local_port_range");
  const auto bounds = split(trim(range), '\t');
  const unsigned first_ephemeral = bounds.size() == 2 ? parse_number<unsigned>(bounds[0]).value_or(0) : 32768;
  const unsigned last_ephemeral = bounds.size() == 2 ? parse_number<unsigned>(bounds[1]).value_or(0) : 60999;

  // At random, because another server may have picked a port that it has not bound yet.
  static std::minstd_rand random(std::random_device{}());
  for (unsigned tries = 0; tries < 4 * count; ++tries) {
    const auto port = static_cast<uint16_t>(lowest + (random() % count));
    if ((port >= first_ephemeral && port <= last_ephemeral) || taken.contains(port)) continue;
    const SocketAddress address = Endpoint{host, port}.address();
    const Fd trial(socket(address.family(), SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (trial && bind(trial.get(), address.get(), address.length) == 0) return port;
    if (errno != EADDRINUSE) return fail_errno("cannot listen on {}", host);
  }
  return fail("no port from {} up is free outside the ephemeral range; narrow net.ipv4.ip_local_port_range",
              lowest);
}

}  // namespace sidecard::host
