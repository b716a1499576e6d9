#include "cli/remote.h"

#include <sys/socket.h>

#include "base/json.h"
#include "control/client.h"

namespace sidecard::cli {

Result<Json> call_supervisor(const std::string& name, const std::string& method, const Json& parameters,
                             Patience patience) {
  control::Client client = TRY(control::Client::connect(name));
  const timeval limit{.tv_sec = 15};
  if (patience == Patience::brief) setsockopt(client.fd(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
  return client.call("io.sidecard.Supervisor." + method, parameters);
}

}  // namespace sidecard::cli
